#include "run/worker.hpp"

namespace shardrun {

Worker::Worker(std::unique_ptr<Backend> backend, const Resident& resident, std::size_t number,
               std::span<std::byte> pinned)
    : backend_(std::move(backend)), resident_(resident), number_(number), pinned_(pinned) {}

void Worker::release() {
  backend_->wait();
  buffers_.clear();
}

std::byte* Worker::buffer(Use use, int slot, Index bytes) {
  Buffer& held = buffers_[{use, slot}];
  if (held.data() == nullptr || held.bytes() < bytes) {
    backend_->wait();
    held = {};
    held = use == Use::downloaded ? backend_->allocate_staging(bytes) : backend_->allocate(bytes);
  }
  return held.data();
}

void Worker::read(const Input& input, const Region& region, std::byte* to) {
  const Index value_bytes = size_of(input.type());
  const auto read_to = [&](const Region& piece, std::byte* on_host) {
    const Timed timed(seconds_reading);
    bytes_read += resident_.read(input, piece, on_host);
  };
  if (!backend_->is_gpu()) return read_to(region, to);
  region.for_each_piece(staging_bytes() / value_bytes, [&](const Region& piece, Index offset) {
    uploading_ = 1 - uploading_;
    read_to(piece, staging(uploading_));
    backend_->wait();  // for the other buffer's upload, so that the next read can use it
    backend_->copy(to + offset * value_bytes, staging(uploading_), piece.size() * value_bytes);
  });
}

View Worker::load(const Input& input, const Region& region, Type type, int operand, void* home) {
  const bool widens = input.type() != type;
  auto* place = static_cast<std::byte*>(widens ? nullptr : home);
  if (place == nullptr) place = buffer(Use::loaded, operand, region.size() * size_of(input.type()));
  read(input, region, place);
  View tile{place, input.type(), region.rows, region.columns, input.missing()};
  if (!widens) return tile;

  if (home == nullptr) home = buffer(Use::widened, operand, region.size() * size_of(type));
  tile = backend_->convert(tile, {home, fault_word(), type});
  if (const auto found = size_of(input.type()) == 8 ? fault() : std::nullopt) {
    throw bad_input("{} cannot hold the value of {} exactly", name_of(type),
                    input.describe(region.element(found->index)));
  }
  return tile;
}

View Worker::load_transposed(const Input& input, const Region& region, Type type) {
  View tile;
  {
    const Timed timed(seconds_reading);
    tile = input.read_transposed(region, buffer(Use::loaded, 0, region.size() * size_of(input.type())));
    bytes_read += tile.bytes();
  }
  if (input.type() == type) return tile;
  return backend_->convert(tile, {buffer(Use::widened, 0, region.size() * size_of(type)), fault_word(), type});
}

Output Worker::output(const Target& target, Index count) {
  const auto tag = static_cast<std::uint8_t>(target.number);
  return {buffer(Use::output, tag, count * size_of(target.spec.type)), fault_word(), target.spec.type,
          target.spec.fill_bits.has_value(), tag};
}

void Worker::store(std::span<const Target> targets, const Region& region) {
  if (const auto found = fault()) {
    const Target& target = *std::ranges::find(targets, static_cast<std::size_t>(found->tag), &Target::number);
    const std::string place = fmt::format("/{}{}", target.spec.name, target.describe(region.element(found->index)));
    const auto type = name_of(target.spec.type);
    if (found->kind == Fault::fraction) throw bad_input("{} is not a whole number, so {} cannot hold it", place, type);
    const bool reserves = target.spec.fill_bits && !is_float(target.spec.type);
    throw bad_input("overflow: {} does not fit {}{}", place, type, reserves ? " beside its _FillValue" : "");
  }
  for (const Target& target : targets) store(target, region, output(target, region.size()).data);
}

void Worker::store(const Target& target, const Region& region, const void* values) {
  const Index value_bytes = size_of(target.spec.type);
  region.for_each_piece(
      backend_->is_gpu() ? staging_bytes() / value_bytes : max_elements, [&](const Region& piece, Index offset) {
        const std::byte* on_host =
            download_bytes(static_cast<const std::byte*>(values) + offset * value_bytes, piece.size() * value_bytes);
        const Timed timed(seconds_writing);
        target.results->write(target, piece, on_host);
      });
}

const std::byte* Worker::download_bytes(const void* values, Index bytes) {
  if (!backend_->is_gpu()) return static_cast<const std::byte*>(values);
  std::byte* on_host = bytes <= staging_bytes() ? staging(1 - uploading_) : buffer(Use::downloaded, 0, bytes);
  backend_->copy(on_host, values, bytes);
  backend_->wait();
  return on_host;
}

std::int64_t* Worker::fault_word() {
  if (fault_.data() == nullptr) {
    fault_ = backend_->allocate(sizeof(no_index));
    backend_->copy(fault_.data(), &no_index, sizeof(no_index));
  }
  return fault_.data<std::int64_t>();
}

std::optional<Fault> Worker::fault() {
  std::int64_t word = 0;
  backend_->copy(&word, fault_word(), sizeof(word));
  backend_->wait();
  return Fault::unpack(word);
}

}  // namespace shardrun
