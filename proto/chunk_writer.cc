#include "proto/chunk_writer.h"

#include <utility>

namespace tensord {

void ChunkWriter::Add(std::string name, Tensor tensor) {
  outputs_.push_back({std::move(name), std::move(tensor)});
}

grpc::ByteBuffer ChunkWriter::Next() {
  WireWriter chunk;
  WriteNext(chunk);
  return chunk.Finish();
}

void ChunkWriter::WriteNextReply(uint64_t command, WireWriter& response) {
  response.Open(v1::SessionResponse::kRepliesFieldNumber);
  response.WriteInteger(v1::Reply::kCommandFieldNumber, command);
  response.Open(v1::Reply::kChunkFieldNumber);
  WriteNext(response);
  response.Close();
  response.Close();
}

void ChunkWriter::WriteNext(WireWriter& chunk) {
  auto& [name, tensor] = outputs_[index_];
  const bool first = offset_ == 0;
  const int64_t end = ChunkEnd(tensor, offset_, encoding_);

  chunk.WriteInteger(v1::OutputChunk::kIndexFieldNumber, index_);
  if (first && !name.empty()) chunk.WriteString(v1::OutputChunk::kNameFieldNumber, name);
  chunk.WriteInteger(v1::OutputChunk::kOffsetFieldNumber, offset_);
  chunk.Open(v1::OutputChunk::kTensorFieldNumber);
  if (first) chunk.WriteSpec(tensor.spec());
  chunk.WriteValues(tensor, offset_, end, encoding_);
  chunk.Close();

  offset_ = end;
  if (end == tensor.num_elements()) {
    tensor = Tensor();
    offset_ = 0;
    ++index_;
  }
}

}  // namespace tensord
