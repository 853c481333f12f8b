#include "engine/worker.hpp"

namespace shardrun {

Worker::Worker(std::unique_ptr<Backend> backend, const Resident& resident, std::size_t number,
               std::span<std::byte> pinned)
    : backend_(std::move(backend)), resident_(resident), number_(number), pinned_(pinned) {}

void Worker::release(Index most_kept) {
  backend_->wait();
  std::erase_if(buffers_, [&](const auto& held) { return held.second.bytes() > most_kept; });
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

void Worker::read(const Input& input, std::span<const Region> regions, std::byte* to) {
  if (!resident_.holds(input) && try_evaluate(*this, input, regions, to)) return;
  if (!backend_->is_gpu() || !input.on_gpu()) return read_through_host(input, regions, to);
  for (const Region& region : regions) {
    if (!try_read_on_gpu(input, region, to)) read_through_host(input, {&region, 1}, to);
    to += region.size() * size_of(input.type());
  }
}

// Returns false if a value is refused, since only the host can say which and why.
bool Worker::try_read_on_gpu(const Input& input, const Region& region, std::byte* to) {
  const std::optional<GpuArray> array = input.on_gpu();
  if (!array || region.size() == 0) return false;
  const Index value_bytes = size_of(input.type());
  const Range hull{region.first, region.element(region.size() - 1) + 1};
  Region own = region;
  // A scan's last tile may reach a little into the rows that were borrowed from the next rank.
  if (const Range held = hull.overlap(array->held()); held.size() < hull.size()) {
    if (held.size() == 0 || held.begin != hull.begin) return false;
    Region borrowed = Region::flat({held.end, hull.end});
    own = Region::flat(held);
    if (!region.is_one_run()) {
      own = {region.first, ceil_div(held.size(), region.stride), region.columns, region.stride};
      borrowed = {own.first + own.rows * own.stride, region.rows - own.rows, own.columns, own.stride};
      if (own.element(own.size() - 1) >= held.end) return false;
    }
    read_through_host(input, {&borrowed, 1}, to + own.size() * value_bytes);
  }
  bytes_read += own.size() * value_bytes;
  if (const std::byte* dense = input.in_place(own).data) {
    backend_->copy(to, dense, own.size() * value_bytes);
    return true;
  }
  array->read(*backend_, own, to, fault_word());
  return !array->may_refuse() || !fault();
}

void Worker::read_through_host(const Input& input, std::span<const Region> regions, std::byte* to) {
  const Index value_bytes = size_of(input.type());
  const auto read_to = [&](const Region& piece, std::byte* on_host) {
    const Timed timed(seconds_reading);
    bytes_read += resident_.read(input, piece, on_host);
    return piece.size() * value_bytes;
  };
  if (!backend_->is_gpu()) {
    for (const Region& region : regions) to += read_to(region, to);
    return;
  }
  Index staged = 0;
  const auto upload = [&] {
    backend_->wait();  // for the other buffer's upload, so that the next read can use it
    uploading_ = 1 - uploading_;
    backend_->copy(to, staging(uploading_), staged);
    to += std::exchange(staged, 0);
  };
  for (const Region& region : regions) {
    region.for_each_piece(staging_bytes() / value_bytes, [&](const Region& piece, Index) {
      if (staged + piece.size() * value_bytes > staging_bytes()) upload();
      staged += read_to(piece, staging(1 - uploading_) + staged);
    });
  }
  if (staged > 0) upload();
}

View Worker::widen(const View& tile, Type type, int operand, void* home) {
  if (tile.type == type) return tile;
  if (home == nullptr) home = buffer(Use::widened, operand, tile.size() * size_of(type));
  return backend_->convert(tile, {home, fault_word(), type});
}

View Worker::load(const Input& input, const Region& region, Type type, int operand, void* home) {
  const bool widens = input.type() != type;
  auto* place = static_cast<std::byte*>(widens ? nullptr : home);
  View tile{nullptr, input.type(), region.rows, region.columns, input.missing()};
  const InPlace found_in_place = place != nullptr ? InPlace{} : input.in_place(region);
  if (found_in_place.data != nullptr && found_in_place.is_on_gpu == backend_->is_gpu()) {
    tile.data = found_in_place.data;
    bytes_read += tile.bytes();
  } else {
    if (place == nullptr) place = buffer(Use::loaded, operand, tile.bytes());
    read(input, {&region, 1}, place);
    tile.data = place;
  }
  tile = widen(tile, type, operand, home);
  if (const auto found = widens && size_of(input.type()) == 8 ? fault() : std::nullopt) {
    throw bad_input("{} cannot hold the value of {} exactly", name_of(type),
                    input.describe(region.element(found->index)));
  }
  return tile;
}

View Worker::load_rows(const Input& input, std::span<const Range> runs, Type type, int operand) {
  View tile{nullptr, input.type(), 0, input.columns(), input.missing()};
  std::vector<Region> regions;
  for (const Range rows : runs) {
    regions.push_back(Region::of_rows(rows, input.columns()));
    tile.rows += rows.size();
  }
  std::byte* place = buffer(Use::loaded, operand, tile.bytes());
  read(input, regions, place);
  tile.data = place;
  return widen(tile, type, operand, nullptr);
}

View Worker::load_transposed(const Input& input, const Region& region, Type type) {
  View tile;
  {
    const Timed timed(seconds_reading);
    tile = input.read_transposed(region, buffer(Use::loaded, 0, region.size() * size_of(input.type())));
    bytes_read += tile.bytes();
  }
  return widen(tile, type, 0, nullptr);
}

std::byte* Worker::slot_of(const Target& target) {
  if (!backend_->is_gpu() || target.number >= slots) return nullptr;
  return reinterpret_cast<std::byte*>(fault_word()) + (1 + target.number) * slot_bytes;
}

Output Worker::output_at(const Target& target, void* place) {
  outputs_[target.number] = place;
  return {place, fault_word(), target.spec.type, target.spec.fill_bits.has_value(),
          static_cast<std::uint8_t>(target.number)};
}

Output Worker::output(const Target& target, Index count) {
  const Index bytes = count * size_of(target.spec.type);
  std::byte* slot = target.printed && bytes <= slot_bytes ? slot_of(target) : nullptr;
  return output_at(target, slot != nullptr ? slot : buffer(Use::output, static_cast<int>(target.number), bytes));
}

Output Worker::output(const Target& target, const Region& region) {
  std::byte* place = target.results->place_of(target, region, backend_->is_gpu());
  return place == nullptr ? output(target, region.size()) : output_at(target, place);
}

void Worker::store(std::span<const Target> targets, const Region& region) {
  if (!backend_->is_gpu()) backend_->wait();  // on a GPU, the download waits
  const auto is_in_slot = [&](const Target& target) { return outputs_.at(target.number) == slot_of(target); };
  const Index slots_in_use = std::ranges::any_of(targets, is_in_slot) ? slots : 0;
  const std::byte* on_host = download_bytes(fault_word(), (1 + slots_in_use) * slot_bytes);
  if (const auto found = Fault::unpack(*reinterpret_cast<const std::int64_t*>(on_host))) {
    const Target& target = *std::ranges::find(targets, static_cast<std::size_t>(found->tag), &Target::number);
    const std::string place = fmt::format("/{}{}", target.spec.name, target.describe(region.element(found->index)));
    const auto type = name_of(target.spec.type);
    if (found->kind == Fault::fraction) throw bad_input("{} is not a whole number, so {} cannot hold it", place, type);
    const bool reserves = target.spec.fill_bits && !is_float(target.spec.type);
    throw bad_input("overflow: {} does not fit {}{}", place, type, reserves ? " beside its _FillValue" : "");
  }
  for (const Target& target : targets) {
    if (is_in_slot(target)) target.results->write(target, region, on_host + (1 + target.number) * slot_bytes);
  }
  for (const Target& target : targets) {
    if (!is_in_slot(target)) store(target, region, outputs_.at(target.number));
  }
}

void Worker::store(const Target& target, const Region& region, const void* values) {
  if (values == target.results->place_of(target, region, backend_->is_gpu())) return;
  if (backend_->is_gpu() && target.results->write_from_gpu(target, region, values, *backend_)) return;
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
  if (fault_and_slots_.data() == nullptr) {
    fault_and_slots_ = backend_->allocate((1 + slots) * slot_bytes);
    backend_->copy(fault_and_slots_.data(), &no_index, sizeof(no_index));
  }
  return fault_and_slots_.data<std::int64_t>();
}

std::optional<Fault> Worker::fault() {
  std::int64_t word = 0;
  backend_->copy(&word, fault_word(), sizeof(word));
  backend_->wait();
  return Fault::unpack(word);
}

}  // namespace shardrun
