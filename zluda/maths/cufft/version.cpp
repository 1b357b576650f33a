// Compiled once for each major version.
namespace zluda::maths {

extern const int fourier_version = ZLUDA_FOURIER_MAJOR == 11 ? 11401 : 12000;

}  // namespace zluda::maths
