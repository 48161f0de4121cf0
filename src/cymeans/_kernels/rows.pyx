# Read access to a float32 or float64 matrix of any strides, without copying it.

ctypedef fused real:
    float
    double

ctypedef fused other_real:
    float
    double

cdef double LARGEST_VALUE = MAX_MAGNITUDE

cdef enum:
    CACHE_LINE = 64


cdef struct Matrix:
    char* data
    Py_ssize_t n_rows
    Py_ssize_t n_features
    Py_ssize_t row_stride  # in bytes
    Py_ssize_t feature_stride
    bint single  # float32
    bint scattered  # a row's values are not adjacent


cdef struct Row:
    const void* values  # adjacent
    bint single


cdef inline Py_ssize_t ceil_div(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return (count + step - 1) // step


cdef inline Py_ssize_t round_up(Py_ssize_t count, Py_ssize_t step) noexcept nogil:
    return ceil_div(count, step) * step


cdef inline Py_ssize_t clamp(Py_ssize_t value, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    return max(low, min(value, high))


cdef Matrix matrix_of(cnp.ndarray array) except *:
    cdef Matrix matrix
    cdef int kind = cnp.PyArray_TYPE(array)
    if (
        cnp.PyArray_NDIM(array) != 2
        or cnp.PyArray_SIZE(array) == 0
        or (kind != cnp.NPY_FLOAT and kind != cnp.NPY_DOUBLE)
        or not cnp.PyArray_ISBEHAVED_RO(array)
    ):
        raise TypeError("kernels take non-empty, aligned, native 2-D float32 or float64 arrays")
    matrix.data = cnp.PyArray_BYTES(array)
    matrix.n_rows = cnp.PyArray_DIM(array, 0)
    matrix.n_features = cnp.PyArray_DIM(array, 1)
    matrix.row_stride = cnp.PyArray_STRIDE(array, 0)
    matrix.feature_stride = cnp.PyArray_STRIDE(array, 1)
    matrix.single = kind == cnp.NPY_FLOAT
    matrix.scattered = matrix.n_features > 1 and matrix.feature_stride != item_size(&matrix)
    return matrix


cdef void* vector_of(cnp.ndarray array, int kind, Py_ssize_t length) except NULL:
    if (
        cnp.PyArray_NDIM(array) != 1
        or cnp.PyArray_DIM(array, 0) != length
        or not cnp.PyArray_EquivTypenums(cnp.PyArray_TYPE(array), kind)
        or not cnp.PyArray_ISCARRAY_RO(array)
    ):
        raise TypeError(f"kernel needs a contiguous vector of {length} items of NumPy type {kind}")
    return cnp.PyArray_DATA(array)


cdef cnp.ndarray new_vector(cnp.npy_intp length, int kind):
    return cnp.PyArray_EMPTY(1, &length, kind, False)


cdef inline Py_ssize_t item_size(const Matrix* matrix) noexcept nogil:
    return sizeof(float) if matrix.single else sizeof(double)


cdef inline char* row_address(const Matrix* matrix, Py_ssize_t row) noexcept nogil:
    return matrix.data + row * matrix.row_stride


cdef void gather_row(const Matrix* matrix, Py_ssize_t row, void* out) noexcept nogil:
    cdef const char* source = row_address(matrix, row)
    cdef Py_ssize_t feature, stride = matrix.feature_stride
    if matrix.single:
        for feature in range(matrix.n_features):
            (<float*>out)[feature] = (<const float*>(source + feature * stride))[0]
    else:
        for feature in range(matrix.n_features):
            (<double*>out)[feature] = (<const double*>(source + feature * stride))[0]


cdef inline Row row_at(const Matrix* matrix, Py_ssize_t row, void* spare) noexcept nogil:
    """The row in place or, if its values are scattered, gathered into `spare`."""
    if matrix.scattered:
        gather_row(matrix, row, spare)
        return Row(spare, matrix.single)
    return Row(row_address(matrix, row), matrix.single)


cdef inline Row center_at(const Matrix* centers, Py_ssize_t center) noexcept nogil:
    """Centres are never scattered: Rows.centers_of checks that."""
    return Row(row_address(centers, center), centers.single)


cdef inline double value_at(Row row, Py_ssize_t feature) noexcept nogil:
    if row.single:
        return (<const float*>row.values)[feature]
    return (<const double*>row.values)[feature]


cdef inline void widen_row(Row row, Py_ssize_t n_features, double* out) noexcept nogil:
    cdef Py_ssize_t feature
    for feature in range(n_features):
        out[feature] = value_at(row, feature)


cdef inline void prefetch_row(const Matrix* matrix, Py_ssize_t row) noexcept nogil:
    cdef const char* start = row_address(matrix, row)
    cdef Py_ssize_t line, n_bytes = matrix.n_features * item_size(matrix)
    if not matrix.scattered:
        for line in range(ceil_div(n_bytes, CACHE_LINE)):
            prefetch(start + line * CACHE_LINE)
        prefetch(start + n_bytes - 1)


cdef inline dvec load_wide(const real* values) noexcept nogil:
    if real is float:
        return dvec_widen(values)
    else:
        return dvec_load(values)


cdef inline dvec load_wide_first(const real* values, int count) noexcept nogil:
    if real is float:
        return dvec_widen_first(values, count)
    else:
        return dvec_load_first(values, count)


cdef inline bint is_usable(Row row, Py_ssize_t n_features) noexcept nogil:
    cdef Py_ssize_t feature
    cdef int n_usable = 0
    for feature in range(n_features):
        n_usable += fabs(value_at(row, feature)) <= LARGEST_VALUE
    return n_usable == n_features


@cython.final
cdef class Rows:
    """The data of one call: the matrix, its weights and how many threads may work on it."""

    cdef readonly cnp.ndarray array
    cdef readonly cnp.ndarray weights
    cdef readonly int n_threads
    cdef Matrix matrix
    cdef const double* weight_of  # NULL when every row weighs 1

    def __init__(self, cnp.ndarray array not None, cnp.ndarray weights, int n_threads):
        self.array = array
        self.weights = weights
        self.n_threads = max(1, n_threads)
        self.matrix = matrix_of(array)
        if weights is not None:
            self.weight_of = <double*>vector_of(weights, cnp.NPY_DOUBLE, self.matrix.n_rows)

    cdef inline double weight(self, Py_ssize_t row) noexcept nogil:
        return self.weight_of[row] if self.weight_of else 1.0

    cdef Matrix centers_of(self, cnp.ndarray centers, Py_ssize_t n_clusters) except *:
        cdef Matrix matrix = matrix_of(centers)
        if (
            matrix.scattered
            or matrix.n_rows != n_clusters
            or matrix.n_features != self.matrix.n_features
        ):
            raise TypeError("centres must be C-ordered, one per cluster, and as wide as the rows")
        return matrix

    cdef const int* labels_of(self, cnp.ndarray labels) except NULL:
        return <int*>vector_of(labels, cnp.NPY_INT32, self.matrix.n_rows)
