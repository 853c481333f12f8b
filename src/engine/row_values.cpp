#include "engine/row_values.hpp"

namespace shardrun {

RowValues::RowValues(Backend& backend, Index value_bytes, Tiers tiers, const std::filesystem::path& scratch_folder)
    : value_bytes_(value_bytes), tiers_(tiers) {
  if (tiers.on_device.size() > 0) on_device_ = backend.allocate(tiers.on_device.size() * value_bytes);
  if (tiers.on_host.size() > 0) on_host_ = backend.allocate_staging(tiers.on_host.size() * value_bytes);
  if (tiers.in_file.size() > 0) file_ = File::scratch(scratch_folder);
}

void* RowValues::open(Worker& worker, Range rows, int slot, bool fetches) const {
  if (!exists()) return nullptr;
  if (tiers_.on_device.contains(rows.begin)) return place(on_device_, tiers_.on_device, rows);
  const Index bytes = rows.size() * value_bytes_;
  if (fetches && tiers_.in_file.contains(rows.begin)) {
    std::vector<std::byte> values(bytes);
    file_.read(values.data(), bytes, (rows.begin - tiers_.in_file.begin) * value_bytes_);
    return worker.upload(slot, values);
  }
  std::byte* values = worker.scratch(slot, bytes);
  if (fetches) worker.backend().copy(values, place(on_host_, tiers_.on_host, rows), bytes);
  return values;
}

void RowValues::save(Worker& worker, Range rows, const void* values) const {
  if (!exists() || tiers_.on_device.contains(rows.begin)) return;
  const Index bytes = rows.size() * value_bytes_;
  if (tiers_.on_host.contains(rows.begin))
    return worker.backend().copy(place(on_host_, tiers_.on_host, rows), values, bytes);
  file_.write(worker.download(static_cast<const std::byte*>(values), bytes).data(), bytes,
              (rows.begin - tiers_.in_file.begin) * value_bytes_);
}

}  // namespace shardrun
