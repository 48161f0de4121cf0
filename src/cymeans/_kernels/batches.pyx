# A batch of screened rows, and its meeting with groups of panels.
#
# Rows are first listed for each group that they must meet, so that every tile is full and a panel
# is read once for all of its rows.

cdef enum:
    BATCH_BYTES = 384 * 1024  # with the next batch's rows, this stays in the second-level cache
    BATCH_ROWS_PER_GROUP = 16  # enough to fill tiles; fewer rows overlap better with prefetching


cdef struct Grouping:
    Py_ssize_t n_panels
    Py_ssize_t panels_per_group
    Py_ssize_t n_groups
    Py_ssize_t stride  # n_groups in whole vectors


cdef struct Entry:
    float scores[PANEL]  # of the panel that holds the best score; infinite where unscored
    int panel
    int group


cdef struct Batch:
    Py_ssize_t capacity
    Py_ssize_t width
    Py_ssize_t size
    const Screen* screen
    bint has_bounds  # its rows have labels and bounds for these centres
    float* values  # [entry][width], for rows that are not kept
    const float** rows
    SparseRow* sparse_rows  # in place of those two; NULL for dense data
    float* norms
    float* best_scores
    float* upper_bounds
    Entry* entries
    float* group_scores  # [entry][group]: the least outside the best panel
    int* lists  # [group][capacity + LANES]
    int* list_sizes
    const Matrix* matrix  # what the rows are read from
    Py_ssize_t item_size  # these two are for Upcoming
    Py_ssize_t per_line
    Py_ssize_t first  # the row that offsets count from
    const int* upcoming  # offsets of the next batch's rows that have yet to be prefetched
    Py_ssize_t n_upcoming


cdef Batch* allocate_batches(Kernel owner, const Grouping* grouping) except NULL:
    """One for each thread."""
    cdef Batch* batches = <Batch*>owner.allocate_zeros(owner.n_threads, sizeof(Batch))
    cdef Batch* batch
    # An odd number of cache lines, so that a tile's rows do not compete for one cache set.
    cdef Py_ssize_t thread, width = (ceil_div(owner.n_features, LINE_FLOATS) | 1) * LINE_FLOATS
    cdef Py_ssize_t row_bytes = 12 * owner.row_size if owner.sparse else width * sizeof(float)
    cdef Py_ssize_t entry_bytes = row_bytes + sizeof(Entry) + 2 * grouping.stride * sizeof(float)
    cdef Py_ssize_t size = min(<Py_ssize_t>BATCH_BYTES, SCRATCH_BYTES // owner.n_threads)
    cdef Py_ssize_t wanted = min(owner.n_rows, BATCH_ROWS_PER_GROUP * grouping.n_groups)
    cdef Py_ssize_t capacity = round_up(clamp(size // entry_bytes, 1, wanted), PANEL_TILE_ROWS)
    cdef Py_ssize_t padded = capacity + LANES
    for thread in range(owner.n_threads):
        batch = batches + thread
        batch.capacity = capacity
        batch.width = width
        if owner.sparse:
            batch.sparse_rows = <SparseRow*>owner.allocate(capacity, sizeof(SparseRow))
        else:
            batch.values = <float*>owner.allocate(capacity * width, sizeof(float))
            batch.rows = <const float**>owner.allocate(capacity, sizeof(void*))
        batch.norms = <float*>owner.allocate_zeros(padded, sizeof(float))
        batch.best_scores = <float*>owner.allocate_zeros(padded, sizeof(float))
        batch.upper_bounds = <float*>owner.allocate(padded, sizeof(float))
        batch.entries = <Entry*>owner.allocate(capacity, sizeof(Entry))
        batch.group_scores = <float*>owner.allocate(capacity * grouping.stride, sizeof(float))
        batch.lists = <int*>owner.allocate(padded * grouping.n_groups, sizeof(int))
        batch.list_sizes = <int*>owner.allocate_zeros(grouping.n_groups, sizeof(int))
    return batches


cdef inline int* list_of(const Batch* batch, Py_ssize_t group) noexcept nogil:
    return batch.lists + group * (batch.capacity + LANES)


cdef inline void enlist(Batch* batch, Py_ssize_t group, unsigned lanes, int first) noexcept nogil:
    """List for a group the entries first + i, for each lane i."""
    cdef int size = batch.list_sizes[group]
    batch.list_sizes[group] = size + list_lanes(lanes, first, list_of(batch, group) + size)


cdef void bound_best_scores(Batch* batch, const Screen* screen) noexcept nogil:
    """Set each entry's upper bound from its best score: infinite unless the screen trusts it."""
    cdef Py_ssize_t v
    cdef vec scores, norms
    for v in range(ceil_div(batch.size, LANES)):
        scores, norms = vec_load(batch.best_scores + v * LANES), vec_load(batch.norms + v * LANES)
        vec_store(batch.upper_bounds + v * LANES, distance_at_most(screen, scores, norms))


cdef void score_lists(Batch* batch, const Screen* screen, const Grouping* grouping) noexcept nogil:
    cdef Py_ssize_t group, panel, first
    for group in range(grouping.n_groups):
        first = group * grouping.panels_per_group
        for panel in range(first, min(first + grouping.panels_per_group, grouping.n_panels)):
            score_list(batch, screen, grouping.stride, group, panel)
        batch.list_sizes[group] = 0


cdef void score_list(
    Batch* batch, const Screen* screen, Py_ssize_t group_stride, int group, int panel
) noexcept nogil:
    cdef const int* listed = list_of(batch, group)
    cdef Py_ssize_t r, left = batch.list_sizes[group]
    cdef const float* rows[PANEL_TILE_ROWS]
    cdef float scores[PANEL_TILE_ROWS * PANEL]
    cdef Upcoming upcoming
    if batch.sparse_rows:
        for r in range(left):
            score_sparse_row(screen, batch.sparse_rows[listed[r]], panel, scores)
            note_scores(batch, listed[r], scores, group_stride, group, panel)
        return
    while left > 0:
        for r in range(PANEL_TILE_ROWS):
            rows[r] = batch.rows[listed[min(r, left - 1)]]
        take_upcoming(batch, &upcoming)
        score_panel_tile(screen, rows, panel, &upcoming, scores)
        for r in range(min(<Py_ssize_t>PANEL_TILE_ROWS, left)):
            note_scores(batch, listed[r], scores + r * PANEL, group_stride, group, panel)
        listed += PANEL_TILE_ROWS
        left -= PANEL_TILE_ROWS


cdef inline void take_upcoming(Batch* batch, Upcoming* upcoming) noexcept nogil:
    cdef Py_ssize_t r
    upcoming.item_size = 0
    if batch.n_upcoming >= PANEL_TILE_ROWS:
        upcoming.item_size, upcoming.per_line = batch.item_size, batch.per_line
        for r in range(PANEL_TILE_ROWS):
            upcoming.rows[r] = row_address(batch.matrix, batch.first + batch.upcoming[r])
            prefetch(upcoming.rows[r])
        batch.upcoming += PANEL_TILE_ROWS
        batch.n_upcoming -= PANEL_TILE_ROWS


cdef inline float least_of_panel(const float* scores) noexcept nogil:
    cdef vec least = vec_load(scores)
    cdef Py_ssize_t v
    for v in range(1, PANEL_VECS):
        least = vec_min(least, vec_load(scores + v * LANES))
    return vec_least(least)


cdef inline void note_scores(
    Batch* batch, Py_ssize_t i, const float* scores, Py_ssize_t group_stride, int group, int panel
) noexcept nogil:
    """Keep a panel's scores if they hold the entry's best so far, and the loser's least."""
    cdef Entry loser
    cdef Entry* kept[2]  # indexed, because the comparison is too erratic for a branch
    cdef float least = least_of_panel(scores), best = batch.best_scores[i]
    cdef bint better = least < best
    cdef Py_ssize_t v
    kept[0] = &loser
    kept[1] = batch.entries + i
    cdef float* beaten = batch.group_scores + i * group_stride
    beaten += group + better * (kept[1].group - group)
    beaten[0] = min(beaten[0], max(least, best))
    batch.best_scores[i] = min(least, best)
    for v in range(PANEL_VECS):
        vec_store(kept[better].scores + v * LANES, vec_load(scores + v * LANES))
    kept[better].panel = panel
    kept[better].group = group


cdef inline Py_ssize_t take_best_slot(
    Batch* batch, Py_ssize_t i, Py_ssize_t group_stride
) noexcept nogil:
    """The slot of an entry's best score. Its panel's other scores join those of their group."""
    cdef Entry* entry = batch.entries + i
    cdef vec scores, best = vec_splat(batch.best_scores[i]), others = vec_splat(INFINITY)
    cdef unsigned lanes = 0
    cdef Py_ssize_t v
    for v in range(PANEL_VECS):
        scores = vec_load(entry.scores + v * LANES)
        lanes |= (vec_less(best, scores) ^ ALL_LANES) << (v * LANES)
        others = vec_if_less(best, scores, vec_min(others, scores), others)
    cdef float runner_up = batch.best_scores[i] if lanes & (lanes - 1) else vec_least(others)
    cdef float* group_score = batch.group_scores + i * group_stride + entry.group
    group_score[0] = min(group_score[0], runner_up)
    return entry.panel * PANEL + first_lane(lanes)


cdef unsigned contenders(
    const Batch* batch, Py_ssize_t i, const Screen* screen, const float* scores
) noexcept nogil:
    """The lanes of a panel's scores that an entry's upper bound does not rule out."""
    cdef vec least, upper = vec_splat(batch.upper_bounds[i])
    cdef unsigned lanes = 0
    cdef Py_ssize_t v
    for v in range(PANEL_VECS):
        least = distance_at_least(screen, vec_load(scores + v * LANES), vec_splat(batch.norms[i]))
        lanes |= (vec_less(upper, least) ^ ALL_LANES) << (v * LANES)
    return lanes
