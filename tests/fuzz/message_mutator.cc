#include "tests/fuzz/message_mutator.h"

#include <array>
#include <string>
#include <vector>

#include "google/protobuf/text_format.h"
#include "tests/support/quiet_protobuf.h"

namespace tensord::testing {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

// As the text format spells them. One that does not suit its field changes nothing.
constexpr auto kValues = std::to_array<const char*>({"0",
                                                     "1",
                                                     "1",
                                                     "2",
                                                     "2",
                                                     "3",
                                                     "4",
                                                     "7",
                                                     "9",
                                                     "10",
                                                     "19",
                                                     "-1",
                                                     "-2",
                                                     "64",
                                                     "1000",
                                                     "65536",
                                                     "2147483647",
                                                     "-2147483648",
                                                     "4294967296",
                                                     "1099511627776",
                                                     "9223372036854775807",
                                                     "-9223372036854775808",
                                                     "0.5",
                                                     "1e30",
                                                     "inf",
                                                     "nan"});

void Collect(Message& message, std::vector<Message*>& all) {
  all.push_back(&message);
  const auto& reflection = *message.GetReflection();
  std::vector<const FieldDescriptor*> fields;
  reflection.ListFields(message, &fields);
  for (const FieldDescriptor* field : fields) {
    if (field->message_type() == nullptr) continue;
    if (!field->is_repeated()) {
      Collect(*reflection.MutableMessage(&message, field), all);
      continue;
    }
    for (int i = 0; i < reflection.FieldSize(message, field); ++i) {
      Collect(*reflection.MutableRepeatedMessage(&message, field, i), all);
    }
  }
}

// Mostly a field that is set.
const FieldDescriptor* PickField(const Message& message, std::mt19937& random) {
  std::vector<const FieldDescriptor*> set;
  message.GetReflection()->ListFields(message, &set);
  if (!set.empty() && random() % 4 != 0) return set[random() % set.size()];
  const auto& type = *message.GetDescriptor();
  return type.field_count() == 0 ? nullptr
                                 : type.field(static_cast<int>(random() % type.field_count()));
}

// A message or string that occurs in the same field elsewhere: a tensor, a name, a command.
void CopyFromElsewhere(Message& message, const FieldDescriptor* field,
                       const std::vector<Message*>& all, std::mt19937& random) {
  std::vector<std::string> texts;
  for (const Message* other : all) {
    if (other->GetDescriptor() != message.GetDescriptor()) continue;
    const int count = field->is_repeated() ? other->GetReflection()->FieldSize(*other, field) : 1;
    for (int i = 0; i < count; ++i) {
      google::protobuf::TextFormat::PrintFieldValueToString(
          *other, field, field->is_repeated() ? i : -1, &texts.emplace_back());
    }
  }
  std::string text = texts.empty() ? "" : texts[random() % texts.size()];
  if (field->message_type() != nullptr) text = "{" + text + "}";
  if (!field->is_repeated()) message.GetReflection()->ClearField(&message, field);
  google::protobuf::TextFormat::ParseFieldValueFromString(text, field, &message);
}

}  // namespace

void MutateMessage(Message& root, std::mt19937& random) {
  const QuietProtobuf silence;
  std::vector<Message*> all;
  Collect(root, all);
  Message& message = *all[random() % all.size()];
  const FieldDescriptor* const field = PickField(message, random);
  if (field == nullptr) return;
  const auto& reflection = *message.GetReflection();
  if (random() % 10 == 0) {
    reflection.ClearField(&message, field);
    return;
  }
  if (field->message_type() != nullptr || field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
    CopyFromElsewhere(message, field, all, random);
  } else {
    google::protobuf::TextFormat::ParseFieldValueFromString(kValues[random() % kValues.size()],
                                                            field, &message);
  }
  // What was appended goes anywhere, and mostly takes another's place.
  const int count = field->is_repeated() ? reflection.FieldSize(message, field) : 0;
  if (count < 2) return;
  reflection.SwapElements(&message, field, static_cast<int>(random() % count), count - 1);
  if (random() % 3 != 0) reflection.RemoveLast(&message, field);
}

size_t MutateSerialized(google::protobuf::Message& message, uint8_t* data, size_t size,
                        size_t max_size, unsigned seed) {
  std::mt19937 random(seed);
  const QuietProtobuf silence;
  message.ParseFromArray(data, static_cast<int>(size));
  MutateMessage(message, random);
  const std::string mutated = message.SerializeAsString();
  return mutated.size() > max_size ? size
                                   : mutated.copy(reinterpret_cast<char*>(data), mutated.size());
}

}  // namespace tensord::testing
