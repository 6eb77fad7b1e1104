#include "proto/wire.h"

#include <malloc.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "proto/chunk_writer.h"
#include "proto/tensor_codec.h"
#include "proto/wire_writer.h"
#include "tests/support/quiet_protobuf.h"
#include "tests/support/tensor_testing.h"

namespace tensord::testing {
namespace {

using Request = Received<v1::ExecuteRequest>;

std::string Flatten(const grpc::ByteBuffer& buffer) {
  grpc::Slice slice;
  EXPECT_TRUE(buffer.DumpToSingleSlice(&slice).ok());
  return {slice.begin(), slice.end()};
}

grpc::ByteBuffer Cut(const std::string& bytes, size_t slice_bytes = 16384) {
  std::vector<grpc::Slice> slices;
  for (size_t i = 0; i < bytes.size(); i += slice_bytes) {
    slices.emplace_back(bytes.substr(i, slice_bytes));
  }
  return {slices.data(), slices.size()};
}

std::string Field(int number, const std::string& bytes) {
  WireWriter writer;
  writer.WriteString(number, bytes);
  return Flatten(writer.Finish());
}

std::string Repeat(const std::string& bytes, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += bytes;
  return all;
}

std::string Input(const std::string& name, const std::string& tensor) {
  return Field(2, Field(1, name) + Field(2, tensor));
}

std::string Input(const std::string& name, const Tensor& tensor) {
  return Input(name, EncodeTensor(tensor).SerializeAsString());
}

absl::StatusOr<Tensor> InputOf(const Request& request, const std::string& name) {
  return DecodeTensor(request->inputs().at(name), request.payloads());
}

Tensor Bytes(int64_t count) { return RandomTensor({DType::kUint8, {count}}, count, 0, 256); }

TEST(Received, RoundTripsHoweverTheBytesAreCut) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 100; ++trial) {
    std::vector<Tensor> tensors;
    WireWriter writer;
    writer.WriteString(v1::ExecuteRequest::kKernelFieldNumber, "Concat");
    for (int i = 0; i < 4; ++i) {
      const int64_t count = random() % (1 << random() % 14);
      const DType dtype = kAllDTypes[random() % kAllDTypes.size()];
      tensors.push_back(RandomTensor({dtype, {count}}, random(), -100, 100));
      writer.WriteNamedTensor(v1::ExecuteRequest::kInputsFieldNumber, std::to_string(i),
                              tensors[i]);
    }
    const Request request =
        ValueOf(Request::Parse(Cut(Flatten(writer.Finish()), 1 + random() % (1 << trial % 16))));
    EXPECT_EQ(request->kernel(), "Concat");
    for (int i = 0; i < 4; ++i) {
      EXPECT_TRUE(TensorsMatch(ValueOf(InputOf(request, std::to_string(i))), tensors[i]));
    }
  }
}

TEST(Received, NeitherSideCopiesLargeContent) {
  const Tensor tensor = Bytes(1 << 20);
  WireWriter writer;
  writer.WriteNamedTensor(v1::ExecuteRequest::kInputsFieldNumber, "x", tensor);
  const Request request = ValueOf(Request::Parse(writer.Finish()));
  ByteReader content = request.payloads().Resolve(request->inputs().at("x").tensor_content());
  EXPECT_EQ(static_cast<const void*>(content.ReadSome(1).data()), tensor.data());
}

TEST(Received, ContentThatLooksLikeAReferenceIsJustContent) {
  const std::string forged = Payloads::MakeReference(0, 1 << 30);
  const Tensor small = ValueOf(Tensor::CopyBytes({DType::kUint8, {Payloads::kReferenceBytes}},
                                                 std::as_bytes(std::span(forged))));
  for (const std::string& rest :
       {std::string(), Field(1, std::string(9000, 'k')), Input("large", Bytes(9000))}) {
    const Request request = ValueOf(Request::Parse(Cut(Input("x", small) + rest)));
    EXPECT_TRUE(TensorsMatch(ValueOf(InputOf(request, "x")), small));
  }
}

TEST(Received, ReadsLargeRawStrings) {
  v1::TensorProto proto;
  EncodeSpec({DType::kString, {3000}}, proto);
  proto.set_tensor_content(std::string(3000, '\2') + Repeat("ab", 3000));
  const Request request = ValueOf(Request::Parse(Cut(Input("x", proto.SerializeAsString()), 7)));
  EXPECT_TRUE(TensorsMatch(ValueOf(InputOf(request, "x")), Literal(R"(string[3000]:"ab")")));
}

TEST(Received, AgreesWithProtobufOnDamagedMessages) {
  // The second input has its content twice, of which the last counts.
  const std::string original =
      Input("a", Bytes(2100)) +
      Input("b", Field(4, std::string(2100, 'x')) + EncodeTensor(Bytes(11)).SerializeAsString());
  std::mt19937 random(3);
  int parsed = 0;
  for (int trial = 0; trial < 2000; ++trial) {
    std::string bytes = original;
    const size_t headers[] = {0, 2115, original.size() - 30};
    bytes[headers[random() % 3] + random() % 30] = static_cast<char>(random());
    if (trial % 10 == 0) bytes.resize(bytes.size() - random() % 30);

    const absl::StatusOr<Request> request = Request::Parse(Cut(bytes, 1 + random() % 3000));
    v1::ExecuteRequest expected;
    const QuietProtobuf quiet;
    ASSERT_EQ(request.ok(), expected.ParseFromString(bytes)) << trial;
    if (!request.ok()) continue;
    ++parsed;
    ASSERT_EQ((*request)->inputs_size(), expected.inputs_size());
    for (const auto& [name, proto] : expected.inputs()) {
      ByteReader reader =
          request->payloads().Resolve((*request)->inputs().at(name).tensor_content());
      std::string content(reader.remaining(), '\0');
      reader.Read(content.data(), reader.remaining());
      EXPECT_EQ(content, proto.tensor_content()) << trial;
    }
  }
  EXPECT_GT(parsed, 200);
}

TEST(Received, RefusesMalformedBytes) {
  const std::string large = Input("x", Bytes(9000));
  std::string nested = Field(3, std::string(9000, 's'));
  for (int depth = 0; depth < 1000; ++depth) nested = Field(6, Field(1, nested));
  const std::pair<const char*, std::string> cases[] = {
      {"small and cut",
       "\x0a\x05"
       "ab"},
      {"large and cut", large.substr(0, 8000)},
      {"endless varint", large + "\x20" + std::string(11, '\xff')},
      {"length beyond 2^63", large + "\x0a" + std::string(9, '\xff') + "\x01"},
      {"unknown wire type", large + "\x0f"},
      {"too deep", Field(3, Field(1, Field(2, nested)))},
  };
  for (const auto& [name, bytes] : cases) {
    SCOPED_TRACE(name);
    EXPECT_TRUE(IsError(Request::Parse(Cut(bytes)).status(), absl::StatusCode::kInvalidArgument,
                        "no valid tensord.v1.ExecuteRequest"));
  }
}

int64_t HeapBytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<int64_t>(heap.uordblks + heap.hblkhd);
}

TEST(Received, ChargesWhatParsingTakesBeforeItParses) {
  constexpr int kCount = 70'000;
  std::string keys_alone;
  std::string attrs_alone;
  std::string small_tensors;
  for (int i = 0; i < kCount; ++i) {
    keys_alone += Field(2, Field(1, std::to_string(i)));
    attrs_alone += Field(1, Field(1, std::to_string(i)));
    small_tensors += Input(std::to_string(i), Field(4, "eleven byte") + "\x50\x01\x38\x01\x78\x01");
  }
  const auto attr_list = [](const std::string& value) {
    return Field(3, Field(1, Field(2, Field(6, Repeat(Field(1, value), kCount)))));
  };
  const std::pair<const char*, std::string> cases[] = {
      {"empty dims", Input("x", Field(2, Repeat(Field(2, ""), kCount)))},
      {"packed varints", Input("x", Field(10, std::string(kCount * 8, '\1')))},
      {"single varints", Input("x", Repeat("\x50\x01", kCount * 8))},
      {"packed floats", Input("x", Field(5, std::string(kCount * 32, '\1')))},
      {"empty strings", Input("x", Repeat(Field(8, ""), kCount))},
      {"long name", Field(1, std::string(kCount * 32, 'k'))},
      {"map keys alone", keys_alone},
      {"attribute names alone", Field(3, attrs_alone)},
      {"small tensors", small_tensors + Input("large", Bytes(9000))},
      {"empty values", attr_list("")},
      {"empty objects", attr_list(Field(5, ""))},
      {"unknown fields", Repeat(Field(15, ""), kCount)},
  };
  for (const auto& [name, bytes] : cases) {
    SCOPED_TRACE(name);
    const grpc::ByteBuffer buffer = Cut(bytes);
    MemoryBudget budget(1 << 30);
    const int64_t before = HeapBytes();
    const Request request =
        ValueOf(Request::Parse(buffer, std::make_shared<MemoryAccount>(budget)));
    EXPECT_GE(budget.used(), HeapBytes() - before);

    MemoryBudget small(1 << 20);
    EXPECT_TRUE(absl::IsResourceExhausted(
        Request::Parse(buffer, std::make_shared<MemoryAccount>(small)).status()));
  }
}

// Reads chunks with protobuf's own parser, and checks compute.proto's rules for them.
void ExpectChunksOf(ChunkWriter& writer, int index, const Tensor& expected, v1::Encoding encoding) {
  TensorAssembler assembler = ValueOf(TensorAssembler::Make(expected.spec()));
  do {
    ASSERT_FALSE(writer.done());
    const std::string bytes = Flatten(writer.Next());
    v1::OutputChunk chunk;
    ASSERT_TRUE(chunk.ParseFromString(bytes));
    const bool first = chunk.offset() == 0;
    EXPECT_EQ(chunk.index(), index);
    EXPECT_EQ(chunk.name(), first ? "y" : "");
    EXPECT_EQ(chunk.tensor().has_tensor_shape(), first);
    if (first) {
      EXPECT_EQ(ValueOf(DecodeSpec(chunk.tensor().dtype(), chunk.tensor().tensor_shape())),
                expected.spec());
    }
    EXPECT_EQ(!chunk.tensor().tensor_content().empty(), encoding == v1::ENCODING_RAW &&
                                                            expected.dtype() != DType::kString &&
                                                            expected.num_elements() > 0);
    EXPECT_TRUE(bytes.size() <= kChunkBytes + 64 || chunk.tensor().string_val_size() == 1);
    ASSERT_TRUE(IsOk(assembler.Append(chunk.offset(), chunk.tensor())));
  } while (!assembler.complete());
  EXPECT_TRUE(TensorsMatch(ValueOf(std::move(assembler).Finish()), expected));
}

TEST(ChunkWriter, CutsEveryDTypeInBothEncodings) {
  std::vector<Tensor> outputs = {
      Literal("2"), Literal("int32[2,0]:[]"),
      Literal(R"(["a",")" + std::string(2 * kChunkBytes, 'b') + R"(","c"])")};
  for (DType dtype : kAllDTypes) {
    outputs.push_back(RandomTensor({dtype, {3, 100'001}}, 4, -1e12, 1e12));
  }
  for (v1::Encoding encoding : {v1::ENCODING_RAW, v1::ENCODING_UNSPECIFIED}) {
    ChunkWriter writer(encoding);
    for (const Tensor& output : outputs) writer.Add("y", output);
    for (int index = 0; index < std::ssize(outputs); ++index) {
      SCOPED_TRACE(outputs[index].spec().ToString());
      ExpectChunksOf(writer, index, outputs[index], encoding);
    }
    EXPECT_TRUE(writer.done());
  }
}

TEST(ChunkWriter, ChunksKeepTheBufferUntilTheyAreDropped) {
  MemoryBudget budget(1 << 24);
  ChunkWriter writer;
  writer.Add("y", ValueOf(Tensor::Allocate({DType::kFloat32, {10'000}},
                                           std::make_shared<MemoryAccount>(budget))));
  grpc::ByteBuffer chunk = writer.Next();
  EXPECT_GT(budget.used(), 0);
  chunk.Clear();
  EXPECT_EQ(budget.used(), 0);
}

TEST(ChunkWriter, SharesASessionResponseWithOtherReplies) {
  const Tensor tensors[] = {Bytes(5000), Bytes(3), Bytes(70'000)};
  WireWriter bytes;
  for (int i = 0; i < 3; ++i) {
    ChunkWriter writer;
    writer.Add("", tensors[i]);
    writer.WriteNextReply(i * 1000, bytes);
  }
  v1::SessionResponse response;
  ASSERT_TRUE(response.ParseFromString(Flatten(bytes.Finish())));
  ASSERT_EQ(response.replies_size(), 3);
  for (int i = 0; i < 3; ++i) {
    EXPECT_EQ(response.replies(i).command(), i * 1000);
    EXPECT_TRUE(
        TensorsMatch(ValueOf(DecodeTensor(response.replies(i).chunk().tensor())), tensors[i]));
  }
}

}  // namespace
}  // namespace tensord::testing
