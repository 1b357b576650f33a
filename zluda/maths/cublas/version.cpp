// Compiled once for each major version.
namespace zluda::maths {

extern const int blas_version = ZLUDA_BLAS_MAJOR == 12 ? 120901 : 130100;
extern const int runtime_version = ZLUDA_BLAS_MAJOR == 12 ? 12090 : 13000;

}  // namespace zluda::maths
