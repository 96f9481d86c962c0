/* Register allocation. PTX names tens of thousands of registers, of which a few hundred are live at
 * once, and a warp runs far faster when those stay in the host's cache. */
#include "tests/emulator/program.h"
#include "tests/emulator/support.h"

#include <stdlib.h>

enum { SINK_WORDS = 2 * EMU_LANES, WIDTHS = 3, SET_BITS = 64 };

typedef struct {
    bool is_used, is_global; /* it is read in a basic block that has not written it first */
    uint8_t planes;
    uint32_t first, last; /* the instructions that its live range spans */
    uint32_t written_in;  /* the last basic block to write it, plus one */
    uint32_t bit, at;
    uint32_t next_start, next_end; /* lists of registers, plus one, by instruction */
} live_range;

/* With sets of the registers that are live across blocks. */
typedef struct {
    uint32_t first, last;
    uint64_t *live_in, *live_out, *written;
} basic_block;

typedef struct {
    emu_kernel *kernel;
    live_range *ranges;
    size_t count;
    basic_block *blocks;
    size_t block_count;
    uint32_t *block_at; /* by instruction */
    uint32_t *globals;
    size_t global_count, set_words;
} analysis;

static void find_basic_blocks(analysis *self) {
    const emu_kernel *kernel = self->kernel;
    bool *starts = emu_new(kernel->length + 1, sizeof *starts);
    for (size_t pc = 0; pc < kernel->length; pc++) {
        const emu_instruction *in = &kernel->code[pc];
        starts[pc + 1] |= in->flow >= EMU_BRANCH;
        for (int i = 0; in->flow >= EMU_BRANCH && i < emu_operand_count(in); i++) {
            starts[in->operands[i].kind == EMU_LABEL ? in->operands[i].at : 0] = true;
        }
    }
    for (uint32_t pc = 0; pc < kernel->length; pc++) {
        if (pc == 0 || starts[pc]) {
            EMU_APPEND(self->blocks, self->block_count, basic_block)->first = pc;
        }
        self->blocks[self->block_count - 1].last = pc;
        self->block_at[pc] = (uint32_t)self->block_count - 1;
    }
    free(starts);
}

static void cover(live_range *range, uint32_t pc) {
    range->first = range->is_used && range->first < pc ? range->first : pc;
    range->last = range->is_used && range->last > pc ? range->last : pc;
    range->is_used = true;
}

typedef void visitor(analysis *self, emu_operand *operand, uint32_t pc, bool overwrites);

/* In the order of execution, which is sources first. */
static void visit_registers(analysis *self, visitor *visit) {
    for (uint32_t pc = 0; pc < self->kernel->length; pc++) {
        emu_instruction *in = &self->kernel->code[pc];
        const bool overwrites = in->writes && !in->accumulates && !in->is_guarded;
        if (in->is_guarded && in->guard.kind == EMU_REGISTER) {
            visit(self, &in->guard, pc, false);
        }
        for (int i = emu_operand_count(in); i-- > 0;) {
            if (in->operands[i].kind == EMU_REGISTER) {
                visit(self, &in->operands[i], pc, overwrites && i < in->groups[1]);
            }
        }
    }
}

static void record_use(analysis *self, emu_operand *operand, uint32_t pc, bool overwrites) {
    live_range *range = &self->ranges[operand->at];
    cover(range, pc);
    range->planes = operand->planes;
    if (overwrites) {
        range->written_in = self->block_at[pc] + 1;
    } else if (range->written_in != self->block_at[pc] + 1 && !range->is_global) {
        range->is_global = true;
        range->bit = (uint32_t)self->global_count;
        self->globals[self->global_count++] = operand->at;
    }
}

static void record_global(analysis *self, emu_operand *operand, uint32_t pc, bool overwrites) {
    const live_range *range = &self->ranges[operand->at];
    if (range->is_global) {
        const basic_block *here = &self->blocks[self->block_at[pc]];
        const size_t word = range->bit / SET_BITS;
        const uint64_t bit = UINT64_C(1) << range->bit % SET_BITS;
        here->live_in[word] |= overwrites ? 0 : bit & ~here->written[word];
        here->written[word] |= overwrites ? bit : 0;
    }
}

static bool flow_back(const analysis *self, const basic_block *from, uint32_t to_pc) {
    const uint64_t *needed = self->blocks[self->block_at[to_pc]].live_in;
    uint64_t gained = 0;
    for (size_t i = 0; i < self->set_words; i++) {
        gained |= needed[i] & ~from->live_out[i];
        from->live_out[i] |= needed[i];
        from->live_in[i] |= needed[i] & ~from->written[i];
    }
    return gained != 0;
}

static bool flow_once(const analysis *self) {
    bool changed = false;
    for (size_t index = self->block_count; index-- > 0;) {
        const basic_block *here = &self->blocks[index];
        const emu_instruction *end = &self->kernel->code[here->last];
        if (end->flow < EMU_BRANCH || end->is_guarded) {
            changed |= flow_back(self, here, here->last + 1);
        }
        for (int i = 0; i < emu_operand_count(end); i++) {
            changed |=
                end->operands[i].kind == EMU_LABEL && flow_back(self, here, end->operands[i].at);
        }
    }
    return changed;
}

static void cover_set(const analysis *self, const uint64_t *set, uint32_t pc) {
    for (size_t word = 0; word < self->set_words; word++) {
        for (uint64_t bits = set[word]; bits; bits &= bits - 1) {
            cover(&self->ranges[self->globals[word * SET_BITS + (size_t)__builtin_ctzll(bits)]],
                  pc);
        }
    }
}

static void extend_live_ranges(analysis *self) {
    const size_t words = self->set_words = self->global_count / SET_BITS + 1;
    uint64_t *sets = emu_new(3 * self->block_count * words, sizeof *sets);
    for (size_t i = 0; i < self->block_count; i++) {
        self->blocks[i].live_in = sets + 3 * i * words;
        self->blocks[i].live_out = sets + (3 * i + 1) * words;
        self->blocks[i].written = sets + (3 * i + 2) * words;
    }
    visit_registers(self, record_global);
    while (flow_once(self)) {
    }
    for (size_t i = 0; i < self->block_count; i++) {
        cover_set(self, self->blocks[i].live_in, self->blocks[i].first);
        cover_set(self, self->blocks[i].live_out, self->blocks[i].last);
    }
    free(sets);
}

typedef struct {
    uint32_t *free_words[WIDTHS];
    size_t free_count[WIDTHS];
    uint32_t words, next_predicate;
} register_file;

static uint32_t allocate(register_file *file, uint8_t planes) {
    if (file->free_count[planes] > 0) {
        return file->free_words[planes][--file->free_count[planes]];
    }
    const uint32_t end = file->words;
    if (planes > 0) {
        file->words += (uint32_t)planes * EMU_LANES;
        return end;
    }
    if (file->next_predicate % EMU_LANES == 0) {
        file->next_predicate = end;
        file->words += EMU_LANES;
    }
    return file->next_predicate++;
}

static void assign_words(const analysis *self) {
    uint32_t *starts = emu_new(self->kernel->length, sizeof *starts);
    uint32_t *ends = emu_new(self->kernel->length, sizeof *ends);
    register_file file = {.words = SINK_WORDS};
    for (int width = 0; width < WIDTHS; width++) {
        file.free_words[width] = emu_new(self->count, sizeof(uint32_t));
    }
    for (uint32_t i = 0; i < self->count; i++) {
        live_range *range = &self->ranges[i];
        if (range->is_used) {
            range->next_start = starts[range->first];
            range->next_end = ends[range->last];
            starts[range->first] = ends[range->last] = i + 1;
        }
    }
    for (size_t pc = 0; pc < self->kernel->length; pc++) {
        for (uint32_t i = starts[pc]; i; i = self->ranges[i - 1].next_start) {
            self->ranges[i - 1].at = allocate(&file, self->ranges[i - 1].planes);
        }
        for (uint32_t i = ends[pc]; i; i = self->ranges[i - 1].next_end) {
            const live_range *range = &self->ranges[i - 1];
            file.free_words[range->planes][file.free_count[range->planes]++] = range->at;
        }
    }
    self->kernel->register_words = file.words + EMU_LANES; /* so that any plane has one after it */
    for (int width = 0; width < WIDTHS; width++) {
        free(file.free_words[width]);
    }
    free(starts);
    free(ends);
}

static void renumber(analysis *self, emu_operand *operand, uint32_t pc, bool overwrites) {
    (void)pc, (void)overwrites;
    operand->at = self->ranges[operand->at].at;
}

void emu_allocate_registers(emu_kernel *kernel, size_t count) {
    analysis self = {.kernel = kernel,
                     .ranges = emu_new(count, sizeof(live_range)),
                     .count = count,
                     .block_at = emu_new(kernel->length, sizeof(uint32_t)),
                     .globals = emu_new(count, sizeof(uint32_t))};
    find_basic_blocks(&self);
    visit_registers(&self, record_use);
    for (size_t i = 0; i < kernel->preset_count; i++) {
        record_use(&self, &kernel->presets[i].operand, 0, false);
    }
    extend_live_ranges(&self);
    assign_words(&self);
    visit_registers(&self, renumber);
    for (size_t i = 0; i < kernel->preset_count; i++) {
        renumber(&self, &kernel->presets[i].operand, 0, false);
    }
    free(self.ranges);
    free(self.blocks);
    free(self.block_at);
    free(self.globals);
}
