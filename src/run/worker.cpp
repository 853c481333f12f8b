#include "run/worker.hpp"

namespace shardrun {

Worker::Worker(std::unique_ptr<Backend> backend, Results& results, std::size_t number, std::span<std::byte> pinned)
    : backend_(std::move(backend)), results_(results), number_(number), pinned_(pinned) {}

void Worker::release() {
  backend_->wait();
  buffers_.clear();
  pinned_in_use_ = 0;
}

Buffer Worker::allocate_staging(Index bytes) {
  // Small buffers start out larger than asked, so that they seldom grow.
  bytes = round_up(std::max(bytes, std::ssize(pinned_) / 6), 256);
  if (bytes == 0 || pinned_in_use_ + bytes > std::ssize(pinned_)) return backend_->allocate_staging(bytes);
  return {&pinned_[std::exchange(pinned_in_use_, pinned_in_use_ + bytes)], bytes, [](void*) {}};
}

std::byte* Worker::buffer(Use use, int slot, Index bytes) {
  Buffer& held = buffers_[{use, slot}];
  if (held.data() == nullptr || held.bytes() < bytes) {
    backend_->wait();
    held = {};
    held = use <= Use::downloaded ? allocate_staging(bytes) : backend_->allocate(bytes);
  }
  return held.data();
}

View Worker::load(const Input& input, const Region& region, Type type, int operand, void* home) {
  const bool widens = input.type() != type;
  const Index bytes = region.size() * size_of(input.type());
  void* place = widens ? nullptr : home;
  backend_->wait();  // for the upload of the tile before
  bytes_read += bytes;
  View tile;
  {
    const Timed timed(seconds_reading);
    tile = input.read(region, place != nullptr && !backend_->is_gpu() ? place : buffer(Use::read, operand, bytes));
  }
  if (backend_->is_gpu()) {
    if (place == nullptr) place = buffer(Use::uploaded, operand, bytes);
    backend_->copy(place, tile.data, bytes);
    tile.data = place;
  }
  if (!widens) return tile;

  if (home == nullptr) home = buffer(Use::widened, operand, region.size() * size_of(type));
  tile = backend_->convert(tile, {home, fault_word(), type});
  if (const auto found = size_of(input.type()) == 8 ? fault() : std::nullopt) {
    throw bad_input("{}: {} cannot hold the value at {} exactly", input.name(), name_of(type),
                    describe_place(input.shape(), region.element(found->index)));
  }
  return tile;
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
  const std::byte* on_host = download_bytes(values, region.size() * size_of(target.spec.type));
  const Timed timed(seconds_writing);
  results_.write(target, region, on_host);
}

const std::byte* Worker::download_bytes(const void* values, Index bytes) {
  if (!backend_->is_gpu()) return static_cast<const std::byte*>(values);
  std::byte* on_host = buffer(Use::downloaded, 0, bytes);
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
  return word == no_index ? std::nullopt : std::optional(Fault::unpack(word));
}

}  // namespace shardrun
