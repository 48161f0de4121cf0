"""What the processor and the OpenMP runtime offer. Built for the baseline, so safe to import."""

from cython.parallel cimport prange


cdef extern from * nogil:
    """
    #if defined(_M_X64) && defined(_MSC_VER)
    #include <windows.h>
    /* PF_AVX2_INSTRUCTIONS_AVAILABLE and PF_AVX512F_INSTRUCTIONS_AVAILABLE */
    #define has_avx2() IsProcessorFeaturePresent(40)
    #define has_avx512() IsProcessorFeaturePresent(41)
    #elif defined(__x86_64__)
    #define has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    #define has_avx512() (__builtin_cpu_supports("avx512bw") \
        && __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    #else
    #define has_avx2() 0
    #define has_avx512() 0
    #endif

    #ifdef _OPENMP
    #include <omp.h>
    #define HAS_OPENMP 1
    #else
    #define HAS_OPENMP 0
    #define omp_get_max_threads() 1
    #endif
    #if HAS_OPENMP && !defined(_WIN32)
    #define pause_openmp() omp_pause_resource_all(omp_pause_soft)
    #else
    #define pause_openmp() 0
    #endif
    """
    bint has_avx2()
    bint has_avx512()
    bint HAS_OPENMP
    int omp_get_max_threads()
    int pause_openmp()

OPENMP = HAS_OPENMP


def supports(str instruction_set):
    """Whether the processor can run a variant of the kernels that was built for its family."""
    if instruction_set == "avx512":
        return has_avx512()
    return instruction_set != "avx2" or has_avx2()


def openmp_threads():
    """OpenMP's current limit, which OMP_NUM_THREADS and threadpoolctl set."""
    return omp_get_max_threads()


def start_threads(int count):
    cdef int _
    for _ in prange(count, nogil=True, num_threads=count):
        omp_get_max_threads()


def stop_threads():
    """End OpenMP's idle threads; the next parallel loop starts new ones."""
    pause_openmp()
