# Assignment for many features or centres: panel tiles, and a lower bound per row and group.
#
# A group is one panel of nearby centres, or several when memory is short. Due rows are screened a
# batch at a time: first against their own group, which tightens the upper bound, then against the
# groups that the bound does not rule out. Listing the rows for each group first keeps tiles full.

cdef enum:
    BATCH_BYTES = 512 * 1024  # screened rows stay in the second-level cache
    MAX_BATCH_ROWS = 1024
    MAX_GROUPS = 256
    BOUNDS_BYTES = 40_000_000  # what SCRATCH_BYTES leaves of 64 MB, less some room
    MOST_LANE_FEATURES = 64
    LEAST_PANEL_WORK = 4096


cdef struct Entry:  # a row in a batch
    float best_scores[PANEL]  # of the panel with the best score
    Py_ssize_t row
    float norm
    float best
    int best_panel
    int best_group


cdef struct Batch:
    Entry* entries
    Py_ssize_t size
    float* values  # [entry][width]: the screened rows
    float* group_scores  # [entry][group]: the least outside the best panel; infinite if unscored
    unsigned short* lists  # [group][capacity]: entries waiting to meet the group
    int* list_sizes


cdef Py_ssize_t affordable_groups(const Matrix* matrix) noexcept nogil:
    cdef Py_ssize_t input_bytes = matrix.n_rows * matrix.n_features * item_size(matrix)
    cdef Py_ssize_t budget = max(<Py_ssize_t>BOUNDS_BYTES, input_bytes * 3 // 8)
    cdef Py_ssize_t count = budget // (matrix.n_rows * <Py_ssize_t>sizeof(float))
    return min(count // LANES * LANES, <Py_ssize_t>MAX_GROUPS)


cdef bint suits_panels(const Matrix* matrix, Py_ssize_t n_clusters, bint keep_bounds) noexcept nogil:
    if matrix.n_features > MOST_LANE_FEATURES:
        return True
    return (
        keep_bounds
        and n_clusters * (matrix.n_features + 4) >= LEAST_PANEL_WORK
        and affordable_groups(matrix) > 0
    )


@cython.final
cdef class PanelAssigner(ScreenedAssigner):
    cdef Py_ssize_t n_panels
    cdef Py_ssize_t group_panels
    cdef Py_ssize_t n_groups
    cdef Py_ssize_t group_stride  # n_groups in whole vectors
    cdef int* group_of  # by centre
    cdef float* group_drifts
    cdef float* upper_bounds
    cdef float* lower_bounds  # [row][group], on the group's centres other than the row's own
    cdef Py_ssize_t width
    cdef Py_ssize_t capacity
    cdef Scratch entries, values, group_scores, lists, list_sizes

    def __init__(
        self, Rows rows not None, Py_ssize_t n_clusters, bint keep_bounds, Py_ssize_t max_groups=0
    ):
        self.setup(rows, n_clusters)
        self.setup_screen(keep_bounds, self.n_features // LANES + 2)
        if max_groups <= 0:
            max_groups = max(<Py_ssize_t>LANES, affordable_groups(&rows.matrix))
        self.n_panels = ceil_div(n_clusters, PANEL)
        self.group_panels = ceil_div(self.n_panels, max_groups)
        self.n_groups = ceil_div(self.n_panels, self.group_panels)
        self.group_stride = round_up(self.n_groups, LANES)
        # An odd number of cache lines, so that a tile's rows do not compete for one cache set.
        self.width = (ceil_div(self.n_features, 16) | 1) * 16
        cdef Py_ssize_t entry_bytes = sizeof(Entry) + 4 * self.width + 6 * self.group_stride
        cdef Py_ssize_t batch_bytes = min(<Py_ssize_t>BATCH_BYTES, SCRATCH_BYTES // self.n_threads)
        self.capacity = round_up(
            clamp(batch_bytes // entry_bytes, 1, min(self.n_rows, MAX_BATCH_ROWS)), PANEL_TILE_ROWS
        )
        self.entries = self.allocate_scratch(self.capacity, sizeof(Entry))
        self.values = self.allocate_scratch(self.capacity * self.width, sizeof(float))
        self.group_scores = self.allocate_scratch(self.capacity * self.group_stride, sizeof(float))
        self.lists = self.allocate_scratch(self.capacity * self.n_groups, sizeof(short))
        self.list_sizes = self.allocate_scratch(self.n_groups, sizeof(int))
        if keep_bounds:
            self.group_of = <int*>self.allocate(n_clusters, sizeof(int))
            self.group_drifts = <float*>self.allocate(self.group_stride, sizeof(float))
            self.upper_bounds = <float*>self.allocate(self.n_rows, sizeof(float))
            self.lower_bounds = <float*>self.allocate(self.n_rows * self.group_stride, sizeof(float))

    cdef int assign_rows(self) except -1:
        cdef Py_ssize_t slot
        if self.keeps_bounds and not self.has_bounds:
            order_by_nearness(&self.screen, &self.centers, self.center_in_slot)
            for slot in range(self.n_clusters):
                self.group_of[self.center_in_slot[slot]] = slot // (PANEL * self.group_panels)
        return ScreenedAssigner.assign_rows(self)

    cdef Py_ssize_t whole_tiles(self, Py_ssize_t count) noexcept nogil:
        return round_up(count, PANEL_TILE_ROWS)

    cdef void forget_bounds(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t group
        if self.keeps_bounds:
            self.upper_bounds[row] = 0
            for group in range(self.group_stride):
                self.lower_bounds_of(row)[group] = 0 if group < self.n_groups else INFINITY

    cdef inline float* lower_bounds_of(self, Py_ssize_t row) noexcept nogil:
        return self.lower_bounds + row * self.group_stride

    cdef void summarise_drifts(self) noexcept nogil:
        cdef Py_ssize_t center, group
        memset(self.group_drifts, 0, self.group_stride * sizeof(float))
        for center in range(self.n_clusters):
            group = self.group_of[center]
            self.group_drifts[group] = max(self.group_drifts[group], self.drifts[center])

    cdef void assign_range(self, Py_ssize_t first, Py_ssize_t count, int thread) noexcept nogil:
        cdef Py_ssize_t row
        cdef Batch batch = Batch(
            <Entry*>mine(self.entries, thread),
            0,
            <float*>mine(self.values, thread),
            <float*>mine(self.group_scores, thread),
            <unsigned short*>mine(self.lists, thread),
            <int*>mine(self.list_sizes, thread),
        )
        memset(batch.list_sizes, 0, self.n_groups * sizeof(int))
        for row in range(first, first + count):
            batch.entries[batch.size].row = row
            batch.size += not self.has_bounds or self.loosen_bounds(row)
            if batch.size == self.capacity or row == first + count - 1:
                self.assign_batch(&batch, thread)
                batch.size = 0

    cdef inline bint loosen_bounds(self, Py_ssize_t row) noexcept nogil:
        cdef float upper = (self.upper_bounds[row] + self.drifts[self.label_of[row]]) * ROUND_UP
        self.upper_bounds[row] = upper
        return lower_group_bounds(
            self.lower_bounds_of(row), self.group_drifts, self.group_stride // LANES, upper
        )

    cdef void assign_batch(self, Batch* batch, int thread) noexcept nogil:
        cdef Py_ssize_t i, group
        self.load_batch(batch, thread)
        if self.has_bounds:
            for i in range(batch.size):
                self.enlist(batch, i, self.group_of[self.label_of[batch.entries[i].row]])
            self.score_lists(batch)
            for i in range(batch.size):
                self.enlist_with_rivals(batch, i)
        else:
            for group in range(self.n_groups):
                for i in range(batch.size):
                    self.enlist(batch, i, group)
        self.score_lists(batch)
        for i in range(batch.size):
            self.conclude(batch.entries + i, batch.group_scores + i * self.group_stride, thread)

    cdef void load_batch(self, Batch* batch, int thread) noexcept nogil:
        cdef Py_ssize_t i, ahead = 1 + 512 // self.n_features
        cdef Entry* entry
        for i in range(batch.size):
            if i + ahead < batch.size:
                prefetch_row(&self.rows.matrix, batch.entries[i + ahead].row)
            entry = batch.entries + i
            entry.norm = screen_row(
                &self.screen, self.row(entry.row, thread), batch.values + i * self.width
            )
            entry.best = INFINITY
            entry.best_panel = entry.best_group = 0
        for i in range(batch.size * self.group_stride):
            batch.group_scores[i] = INFINITY

    cdef inline void enlist(self, Batch* batch, Py_ssize_t i, Py_ssize_t group) noexcept nogil:
        batch.lists[group * self.capacity + batch.list_sizes[group]] = i
        batch.list_sizes[group] += 1

    cdef inline void enlist_with_rivals(self, Batch* batch, Py_ssize_t i) noexcept nogil:
        """List an entry that has met its own group for each other group that may be nearer."""
        cdef Entry* entry = batch.entries + i
        cdef const float* lower_bounds = self.lower_bounds_of(entry.row)
        cdef vec upper = vec_sqrt(at_most(&self.screen, vec_splat(entry.best), vec_splat(entry.norm)))
        cdef Py_ssize_t v, group
        cdef unsigned rivals
        for v in range(self.group_stride // LANES):
            rivals = vec_less(upper, vec_load(lower_bounds + v * LANES)) ^ ALL_LANES
            while rivals:
                group = v * LANES + first_lane(rivals)
                rivals &= rivals - 1
                if group != entry.best_group and group < self.n_groups:
                    self.enlist(batch, i, group)

    cdef void score_lists(self, Batch* batch) noexcept nogil:
        cdef Py_ssize_t group, panel, first
        for group in range(self.n_groups):
            first = group * self.group_panels
            for panel in range(first, min(first + self.group_panels, self.n_panels)):
                self.score_list(batch, group, panel)
            batch.list_sizes[group] = 0

    cdef void score_list(self, Batch* batch, int group, int panel) noexcept nogil:
        cdef const unsigned short* listed = batch.lists + group * self.capacity
        cdef Py_ssize_t r, i, left = batch.list_sizes[group]
        cdef const float* rows[PANEL_TILE_ROWS]
        cdef float scores[PANEL_TILE_ROWS * PANEL]
        while left > 0:
            for r in range(PANEL_TILE_ROWS):
                rows[r] = batch.values + listed[min(r, left - 1)] * self.width
            score_panel_tile(&self.screen, rows, panel, scores)
            for r in range(min(<Py_ssize_t>PANEL_TILE_ROWS, left)):
                i = listed[r]
                note_scores(
                    batch.entries + i,
                    batch.group_scores + i * self.group_stride,
                    scores + r * PANEL,
                    group,
                    panel,
                )
            listed += PANEL_TILE_ROWS
            left -= PANEL_TILE_ROWS

    cdef inline void conclude(self, Entry* entry, float* group_scores, int thread) noexcept nogil:
        """Turn an entry's scores into its label and its new bounds."""
        cdef vec norm = vec_splat(entry.norm)
        cdef vec upper = at_most(&self.screen, vec_splat(entry.best), norm)
        if not vec_less(vec_add(upper, norm), vec_splat(self.screen.trusted)):
            self.assign_exactly(entry.row, thread)
            self.forget_bounds(entry.row)
            return

        cdef unsigned lanes = self.contenders(entry.best_scores, PANEL_VECS, norm, upper)
        cdef Py_ssize_t v, lane = first_lane(lanes), n_vecs = self.group_stride // LANES
        cdef bint contested = lanes & (lanes - 1) != 0
        for v in range(n_vecs):
            contested |= self.contenders(group_scores + v * LANES, 1, norm, upper) != 0
        cdef float runner_up = entry.best  # after a near-tie, which centre to leave out is unknown
        if contested:
            self.label_of[entry.row] = self.break_tie(entry, lanes, group_scores, upper, thread)
        else:
            self.label_of[entry.row] = self.center_in_slot[entry.best_panel * PANEL + lane]
            runner_up = least_above(entry.best_scores, entry.best)
        if not self.keeps_bounds:
            return

        cdef float* lower_bounds = self.lower_bounds_of(entry.row)
        cdef vec scores, kept = vec_splat(INFINITY)
        for v in range(n_vecs):
            if self.has_bounds:
                kept = vec_load(lower_bounds + v * LANES)
            scores = vec_load(group_scores + v * LANES)
            vec_store(
                lower_bounds + v * LANES,
                vec_if_less(
                    scores, vec_splat(INFINITY), vec_sqrt(at_least(&self.screen, scores, norm)), kept
                ),
            )
        scores = vec_splat(min(runner_up, group_scores[entry.best_group]))
        lower_bounds[entry.best_group] = sqrtf(vec_least(at_least(&self.screen, scores, norm)))
        self.upper_bounds[entry.row] = sqrtf(vec_least(upper))

    cdef inline unsigned contenders(
        self, const float* scores, Py_ssize_t n_vecs, vec norm, vec upper
    ) noexcept nogil:
        """The scores whose squared distance may be `upper` or less, one bit each."""
        cdef unsigned lanes = 0
        cdef Py_ssize_t v
        for v in range(n_vecs):
            lanes |= (
                vec_less(upper, at_least(&self.screen, vec_load(scores + v * LANES), norm)) ^ ALL_LANES
            ) << (v * LANES)
        return lanes

    cdef int break_tie(
        self, const Entry* entry, unsigned lanes, const float* group_scores, vec upper, int thread
    ) noexcept nogil:
        """Measure exactly the best panel's contenders and every centre of a contending group."""
        cdef Row row = self.row(entry.row, thread)
        cdef Nearest nearest = Nearest(INFINITY, 0)
        cdef Py_ssize_t v, slot, first, group_slots = self.group_panels * PANEL
        while lanes:
            slot = entry.best_panel * PANEL + first_lane(lanes)
            consider(&nearest, row, &self.centers, self.center_in_slot[slot])
            lanes &= lanes - 1
        for v in range(self.group_stride // LANES):
            lanes = self.contenders(group_scores + v * LANES, 1, vec_splat(entry.norm), upper)
            while lanes:
                first = (v * LANES + first_lane(lanes)) * group_slots
                for slot in range(first, min(first + group_slots, self.n_clusters)):
                    consider(&nearest, row, &self.centers, self.center_in_slot[slot])
                lanes &= lanes - 1
        return nearest.center


cdef inline float least_above(const float* scores, float floor) noexcept nogil:
    cdef vec values, least = vec_splat(INFINITY)
    cdef Py_ssize_t v
    for v in range(PANEL_VECS):
        values = vec_load(scores + v * LANES)
        least = vec_if_less(vec_splat(floor), values, vec_min(least, values), least)
    return vec_least(least)


cdef inline void note_scores(
    Entry* entry, float* group_scores, const float* scores, int group, int panel
) noexcept nogil:
    cdef vec values = vec_load(scores)
    cdef Py_ssize_t v
    for v in range(1, PANEL_VECS):
        values = vec_min(values, vec_load(scores + v * LANES))
    cdef float least = vec_least(values)
    if least < entry.best:
        group_scores[entry.best_group] = min(group_scores[entry.best_group], entry.best)
        memcpy(entry.best_scores, scores, PANEL * sizeof(float))
        entry.best = least
        entry.best_panel = panel
        entry.best_group = group
    else:
        group_scores[group] = min(group_scores[group], least)
