#include "ze_backend/runtime/kernel.h"

#include <algorithm>

namespace zluda::ze {
namespace {

/// Any pointer may lead into a large allocation, and PTX's `div.rn` and `sqrt.rn` are exact.
constexpr const char* build_options = "-ze-opt-greater-than-4GB-buffer-required -ze-fp32-correctly-rounded-divide-sqrt";

std::string text_of(ze_module_build_log_handle_t log) {
    size_t size = 0;
    if (!log || api().zeModuleBuildLogGetString(log, &size, nullptr) != ZE_RESULT_SUCCESS) return {};
    std::string text(size + 1, '\0');
    api().zeModuleBuildLogGetString(log, &size, text.data());
    text.resize(text.find('\0'));
    return text;
}

}  // namespace

Kernel::Kernel(const Gpu& gpu, const backend::Code& code, Form form)
    : gpu_(gpu), facts_(code.kernels.at(0).facts), form_(form) {
    std::string log;
    if (code.native.empty() || build(ZE_MODULE_FORMAT_NATIVE, code.native, log) != ZE_RESULT_SUCCESS) {
        is_fresh_ = true;
        const ze_result_t result = build(ZE_MODULE_FORMAT_IL_SPIRV, code.bytes, log);
        if (result == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE || result == ZE_RESULT_ERROR_MODULE_LINK_FAILURE) {
            fail(Status::compiler_failed, "Intel's driver could not build kernel {}:\n{}", facts_.name, log);
        }
        check(result, "zeModuleCreate");
    }
    const ze_kernel_desc_t description{.stype = ZE_STRUCTURE_TYPE_KERNEL_DESC, .pKernelName = facts_.name.c_str()};
    ZE_CALL(zeKernelCreate, module_, &description, kernel_.out());
    // All of a kernel's pointers are numbers to the driver.
    ZE_CALL(zeKernelSetIndirectAccess, kernel_,
            ZE_KERNEL_INDIRECT_ACCESS_FLAG_HOST | ZE_KERNEL_INDIRECT_ACCESS_FLAG_DEVICE |
                ZE_KERNEL_INDIRECT_ACCESS_FLAG_SHARED);
}

ze_result_t Kernel::build(ze_module_format_t format, const std::string& bytes, std::string& log) {
    const ze_module_desc_t description{.stype = ZE_STRUCTURE_TYPE_MODULE_DESC,
                                       .format = format,
                                       .inputSize = bytes.size(),
                                       .pInputModule = reinterpret_cast<const uint8_t*>(bytes.data()),
                                       .pBuildFlags = build_options};
    Owned<ze_module_build_log_handle_t, &Api::zeModuleBuildLogDestroy> messages;
    ze_module_handle_t module = nullptr;
    const ze_result_t result =
        api().zeModuleCreate(gpu_.context->handle, gpu_.device, &description, &module, messages.out());
    if (result == ZE_RESULT_SUCCESS) *module_.out() = module;
    log = text_of(messages);
    return result;
}

std::string Kernel::native_code() const {
    size_t size = 0;
    if (!is_fresh_ || api().zeModuleGetNativeBinary(module_, &size, nullptr) != ZE_RESULT_SUCCESS) return {};
    std::string bytes(size, '\0');
    ZE_CALL(zeModuleGetNativeBinary, module_, &size, reinterpret_cast<uint8_t*>(bytes.data()));
    return bytes;
}

void Kernel::set_shape(uint32_t threads, uint32_t dynamic_shared_bytes) const {
    const uint32_t group_size = align_up(threads, ptx::warp_size);
    if (group_size > gpu_.max_group_size) {
        fail(Status::out_of_resources, "kernel {} has blocks of {} threads, and {} takes {}", facts_.name, threads,
             gpu_.info.name, gpu_.max_group_size);
    }
    if (group_size != group_size_) ZE_CALL(zeKernelSetGroupSize, kernel_, group_size, 1, 1);
    group_size_ = group_size;
    // An argument in local memory cannot be empty.
    const uint32_t shared_bytes = std::max(form_.spills ? 0 : facts_.static_shared_bytes + dynamic_shared_bytes, 1U);
    if (shared_bytes != shared_bytes_) ZE_CALL(zeKernelSetArgumentValue, kernel_, 1, shared_bytes, nullptr);
    shared_bytes_ = shared_bytes;
}

uint32_t Kernel::blocks_per_multiprocessor(uint32_t block_threads, uint32_t dynamic_shared_bytes) const {
    if (align_up(block_threads, ptx::warp_size) > gpu_.max_group_size) return 0;
    const uint64_t room =
        gpu_.info.shared_bytes_per_block - std::min(facts_.static_shared_bytes, gpu_.info.shared_bytes_per_block);
    const std::lock_guard lock(mutex_);
    set_shape(std::max(block_threads, 1U), std::min<uint64_t>(dynamic_shared_bytes, room));
    uint32_t groups = 0;
    ZE_CALL(zeKernelSuggestMaxCooperativeGroupCount, kernel_, &groups);
    return std::max(groups / gpu_.info.multiprocessors, 1U);
}

void Kernel::append(ze_command_list_handle_t list, std::span<const std::byte> structure,
                    const backend::LaunchShape& shape) const {
    const std::lock_guard lock(mutex_);
    set_shape(shape.block.count(), shape.dynamic_shared_bytes);
    ZE_CALL(zeKernelSetArgumentValue, kernel_, 0, structure.size(), structure.data());
    const ze_group_count_t groups{shape.grid.x, shape.grid.y, shape.grid.z};
    if (shape.cooperative) {
        ZE_CALL(zeCommandListAppendLaunchCooperativeKernel, list, kernel_, &groups, nullptr, 0, nullptr);
    } else {
        ZE_CALL(zeCommandListAppendLaunchKernel, list, kernel_, &groups, nullptr, 0, nullptr);
    }
}

}  // namespace zluda::ze
