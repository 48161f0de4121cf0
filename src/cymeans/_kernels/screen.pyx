# The float32 screen: rows and centres in a frame where float32 serves, and the bound on its error.
#
# With x and c shifted to the screen's origin and scaled, a tile computes score = |c|^2 - 2 x.c.
# The true squared distance D then satisfies
#
#     |score + |x|^2 - D|  <=  absolute_error |x|^2 + relative_error D + underflow,
#
# which docs/how-it-works.md derives. The origin and the scale affect how many rows need the exact
# recheck, never the result.

cdef enum:
    PANEL = 16  # centres packed together, feature by feature
    PANEL_VECS = PANEL // LANES
    LINE_FLOATS = CACHE_LINE // 4
    FRAME_SAMPLE = 15  # rows whose median is the origin; a few outliers cannot move it

cdef extern from *:
    # The bound holds for squared norms and distances below TRUSTED, far from overflow. A centre
    # whose squared norm passes REMOTE scores REMOTE_SCORE: too low to be wrong, too high to win.
    const float TRUSTED "1e24f"
    const float REMOTE "1e30f"
    const float REMOTE_SCORE "2.5e29f"


cdef struct Screen:
    Py_ssize_t n_features
    double* origin  # padded with zeros to whole vectors
    float* single_origin
    double scale  # a power of two
    Py_ssize_t width  # n_features in whole cache lines
    float* centers  # -2 c, as [slot][width]
    float* panels  # the same as [panel][feature // run][PANEL][run]
    Py_ssize_t run
    float* center_norms  # |c|^2 by slot; a centre's slot is panel * PANEL + lane
    float absolute_error
    float widen  # 1 / (1 - relative_error)
    float shrink  # 1 / (1 + relative_error)
    float trusted  # TRUSTED, or negative if there are too many features for the bound to hold


cdef inline double median(double* values, Py_ssize_t count) noexcept nogil:
    # An exchange network compiles to min and max, and so has no branch to mispredict.
    cdef Py_ssize_t i, j
    cdef double carried, other
    for i in range(count // 2 + 1):
        carried = values[i]
        for j in range(i + 1, count):
            other = values[j]
            values[j] = max(carried, other)
            carried = min(carried, other)
        values[i] = carried
    return values[count // 2]


cdef void choose_frame(Screen* screen, const Matrix* matrix) noexcept nogil:
    """Set the origin and the scale from a few evenly spaced rows."""
    cdef Py_ssize_t count = clamp(matrix.n_rows // 64, 1, FRAME_SAMPLE) | 1
    cdef Py_ssize_t i, feature, step = matrix.n_rows // count
    cdef double values[FRAME_SAMPLE]
    cdef double reach[FRAME_SAMPLE]
    cdef double middle, size = 0
    cdef const char* column
    cdef int exponent = 0
    for i in range(count):
        reach[i] = 0
    for feature in range(matrix.n_features):
        column = row_address(matrix, step // 2) + feature * matrix.feature_stride
        for i in range(count):
            values[i] = value_at(Row(column + i * step * matrix.row_stride, matrix.single), 0)
        middle = median(values, count)
        # Half the limit, so that no row that the screen trusts can lie beyond the limit.
        if fabs(middle) <= LARGEST_VALUE / 2:
            screen.origin[feature] = middle
            screen.single_origin[feature] = <float>middle if matrix.single else 0
            size = max(size, fabs(middle))
        for i in range(count):
            reach[i] = max(reach[i], fabs(values[i] - screen.origin[feature]))
    middle = median(reach, count)
    frexp(middle if middle > 0 else size, &exponent)
    # A float32 must hold the scale for float32 rows. For float64, the limit keeps what underflows
    # in an exact distance below UNDERFLOW.
    cdef int limit = 120 if matrix.single else 400
    screen.scale = ldexp(1, <int>clamp(-exponent, -limit, limit))


cdef int prepare_screen(
    Screen* screen, Kernel owner, Py_ssize_t n_centers, bint for_panel_tiles
) except -1:
    cdef Py_ssize_t slot, n_slots = round_up(n_centers, PANEL)
    cdef Py_ssize_t n_features = owner.n_features, width = round_up(n_features, LINE_FLOATS)
    screen.n_features = n_features
    screen.width = width
    screen.run = FEATURE_RUN if for_panel_tiles else 1
    screen.origin = <double*>owner.allocate_zeros(width, sizeof(double))
    screen.single_origin = <float*>owner.allocate_zeros(width, sizeof(float))
    screen.centers = <float*>owner.allocate_zeros(n_centers * width, sizeof(float))
    screen.panels = <float*>owner.allocate_zeros(n_slots * width, sizeof(float))
    screen.center_norms = <float*>owner.allocate(n_slots, sizeof(float))
    for slot in range(n_slots):
        screen.center_norms[slot] = REMOTE_SCORE
    choose_frame(screen, &owner.rows.matrix)

    # The longest chain of additions in |x|^2: a lane tile adds a row's squares one by one.
    cdef Py_ssize_t norm_additions = n_features // LANES + 5 if for_panel_tiles else n_features
    cdef double error = (n_features + norm_additions + 16) * <double>ROUNDOFF
    screen.trusted = TRUSTED if error <= 1.0 / 64 else -1
    error = min(error, 1.0 / 64)
    screen.absolute_error = 1.5 * error
    screen.widen = 1 / (1 - 8 * error)
    screen.shrink = 1 / (1 + 8 * error)
    return 0


cdef inline float* slot_values(const Screen* screen, size_t slot) noexcept nogil:
    """Where the centre in `slot` starts in its panel."""
    return screen.panels + (slot - slot % PANEL) * screen.width + slot % PANEL * screen.run


cdef void pack_center(const Screen* screen, Py_ssize_t slot, Row center) noexcept nogil:
    cdef float* values = screen.centers + slot * screen.width
    cdef const double* origin = screen.origin
    cdef double factor = -2 * screen.scale
    cdef Py_ssize_t feature, step, n_features = screen.n_features
    cdef dvec wide, squares = dvec_splat(0)
    for feature in range(n_features):
        values[feature] = <float>((value_at(center, feature) - origin[feature]) * factor)
    for step in range(ceil_div(n_features, DLANES)):
        wide = dvec_widen(values + step * DLANES)
        squares = dvec_muladd(wide, wide, squares)
    cdef double norm = dvec_total(squares) / 4
    if not norm <= REMOTE:
        norm = REMOTE_SCORE
        memset(values, 0, n_features * sizeof(float))
    screen.center_norms[slot] = <float>norm
    cdef float* packed = slot_values(screen, slot)
    if screen.run == 1:
        for feature in range(n_features):
            packed[feature * PANEL] = values[feature]
    else:
        for step in range(ceil_div(n_features, FEATURE_RUN)):
            feature = step * FEATURE_RUN
            memcpy(packed + feature * PANEL, values + feature, FEATURE_RUN * sizeof(float))


cdef inline vec screened(
    const Screen* screen, const real* row, Py_ssize_t feature, int count
) noexcept nogil:
    """`count` values of a row from `feature` on, in the screen's frame; other lanes are zero."""
    cdef vec values
    cdef dvec low, high
    row += feature
    if real is float:
        values = vec_load(row) if count == LANES else vec_load_first(row, count)
        values = vec_sub(values, vec_load(screen.single_origin + feature))
        return vec_mul(values, vec_splat(<float>screen.scale))
    else:
        low = dvec_load(row) if count >= DLANES else dvec_load_first(row, count)
        low = dvec_mul(dvec_sub(low, dvec_load(screen.origin + feature)), dvec_splat(screen.scale))
        if count <= DLANES:
            return vec_narrow(low, dvec_splat(0))
        row += DLANES
        high = dvec_load(row) if count == LANES else dvec_load_first(row, count - DLANES)
        high = dvec_sub(high, dvec_load(screen.origin + feature + DLANES))
        return vec_narrow(low, dvec_mul(high, dvec_splat(screen.scale)))


cdef inline vec error_of(const Screen* screen, vec norms) noexcept nogil:
    return vec_muladd(norms, vec_splat(screen.absolute_error), vec_splat(UNDERFLOW))


cdef inline vec at_most(const Screen* screen, vec scores, vec norms) noexcept nogil:
    """Upper bounds on the squared distances behind `scores`, for rows of squared `norms`."""
    scores = vec_add(vec_add(scores, norms), error_of(screen, norms))
    return vec_mul(scores, vec_splat(screen.widen))


cdef inline vec at_least(const Screen* screen, vec scores, vec norms) noexcept nogil:
    """Lower bounds to match at_most; never negative."""
    scores = vec_sub(vec_add(scores, norms), error_of(screen, norms))
    return vec_max(vec_mul(scores, vec_splat(screen.shrink)), vec_splat(0))


cdef inline vec if_trusted(const Screen* screen, vec size, vec yes, vec no) noexcept nogil:
    """`size` is at least the row's squared norm and any squared distance bounded from above."""
    return vec_if_less(size, vec_splat(screen.trusted), yes, no)
