/* The cuts that `patch` offers: each kernel with each crew of warps, on its cheapest tile. */
#include <math.h>

#include "kernels/conv/patch/patch.h"

enum {
    MOST_CUTS = 8,
    MOST_ACROSS_SHIFT = 4,
    MOST_WGRAD_SLABS = 64,
    FIELD_BITS = 7,
    TENSOR_CORES = 4
};

/* Roughly what an H100's SM can do. These only order the race. */
static const double BYTES_PER_CYCLE = 13, CYCLES_PER_MMA = 1.6;
/* Guesses: a tile's fixed cost, and how much of the work beside the bottleneck stays exposed. */
static const double CYCLES_PER_TILE = 400, EXPOSED = 0.15;

typedef struct {
    wg_patch_gather gather;
    int depth, planes;
} kernel;

#define ROW(gather, depth, planes) {gather, depth, planes},
static const kernel FORWARD_KERNELS[] = {WG_EACH_PATCH_FORWARD(ROW)};
static const kernel WGRAD_KERNELS[] = {WG_EACH_PATCH_WGRAD(ROW)};
#undef ROW

/* Warps that multiply (for wgrad, at most), and warps that only copy. */
typedef struct {
    int warps, loaders;
} crew;

static const crew FORWARD_CREWS[] = {{4, 0}, {8, 0}, {4, 4}, {6, 4}, {8, 4}, {12, 4}};
static const crew WGRAD_CREWS[] = {{12, 4}, {16, 0}, {8, 0}, {4, 0}};

typedef struct {
    const wg_patch_layer *layer;
    const wg_device *device;
    int64_t id;
    double cost;
} search;

static int64_t id_of(const wg_patch_cut *cut) {
    const int fields[] = {cut->depth, cut->planes,  cut->rows,   cut->across_shift,
                          cut->warps, cut->loaders, cut->stages, cut->blocks};
    int64_t id = 0;
    for (size_t i = 0; i < WG_COUNT(fields); i++) {
        id |= (int64_t)fields[i] << (FIELD_BITS * i);
    }
    return id;
}

static int field(int64_t id, int index) {
    return (int)(id >> (FIELD_BITS * index) & ((1 << FIELD_BITS) - 1));
}

wg_patch_cut wg_patch_cut_of(int64_t id) {
    return (wg_patch_cut){field(id, 0), field(id, 1), field(id, 2), field(id, 3),
                          field(id, 4), field(id, 5), field(id, 6), field(id, 7)};
}

/* A tile's cycles on the tensor cores, and in shared memory. */
typedef struct {
    double tensor, shared;
} demand;

static demand count_demand(const wg_patch_job *job) {
    const wg_patch_cut *cut = &job->cut;
    const int slabs = cut->rows << cut->across_shift;
    const double fragment = job->layer.gather == WG_BY_ELEMENTS ? 8 : 4;
    if (job->layer.pass == WG_CONV_WGRAD) {
        const double turns = (double)wg_ceil_div(slabs, job->teams) * cut->warps;
        return (demand){turns * cut->depth * 4 * CYCLES_PER_MMA,
                        turns * (cut->depth * fragment + 8)};
    }
    const double steps = (double)slabs * job->layer.steps;
    return (demand){steps * cut->planes * 4 * CYCLES_PER_MMA,
                    steps * (fragment + (cut->planes * 8.0 + 2) / cut->depth)};
}

static double estimate_cycles(const wg_patch_job *job, const wg_device *device) {
    const wg_patch_cut *cut = &job->cut;
    const double pixels = cut->rows * WG_PATCH_SLAB << cut->across_shift;
    const double bytes = job->patch.rows * (job->patch.row_vectors.value + 1.0) * WG_VECTOR_BYTES +
                         pixels * job->layer.phase_count * cut->planes * WG_PATCH_PLANE * 2;
    const demand needs = count_demand(job);
    const double memory = bytes / BYTES_PER_CYCLE;
    const int warps = cut->warps * cut->blocks;
    const double stalls = 1 + 2.0 / warps;
    const double imbalance = (double)wg_round_up(warps, TENSOR_CORES) / warps;
    const double compute = stalls * fmax(needs.tensor * imbalance, needs.shared + bytes / 128);
    /* A lone block whose warps all copy does not multiply while they wait to. */
    const double exposed = cut->blocks == 1 && cut->loaders == 0 ? 2 * EXPOSED : EXPOSED;
    const double tile =
        fmax(memory, compute) + exposed * fmin(memory, compute) + CYCLES_PER_TILE / cut->blocks;
    const int64_t rounds = wg_ceil_div((int64_t)job->tiles * job->filter_groups, device->sm_count);
    const double start = (double)wg_min(rounds, cut->blocks) * fmin(memory, compute);
    const double lull = 1 + 0.05 / ((cut->stages - 1) * cut->blocks);
    return (double)rounds * tile * lull + start +
           (double)wg_patch_workspace_bytes(job) / device->sm_count / BYTES_PER_CYCLE;
}

/* Takes as many blocks as fit, up to the cut's, and then as many stages. */
static void consider(search *best, wg_patch_cut cut) {
    for (; cut.blocks > 0; cut.blocks--) {
        for (cut.stages = WG_PATCH_STAGES; cut.stages >= 2; cut.stages--) {
            wg_patch_job job;
            if (wg_patch_lay_out(best->layer, &cut, best->device, &job)) {
                const double cost = estimate_cycles(&job, best->device);
                if (cost < best->cost) {
                    best->cost = cost;
                    best->id = id_of(&cut);
                }
                return;
            }
        }
    }
}

static void search_forward(search *best, const kernel *shape, crew staff) {
    const int slabs = staff.warps * shape->depth;
    wg_patch_cut cut = {.depth = shape->depth,
                        .planes = shape->planes,
                        .warps = staff.warps,
                        .loaders = staff.loaders,
                        .blocks = WG_PATCH_WARPS_OF(shape->depth, shape->planes) /
                                  (staff.warps + staff.loaders)};
    if (shape->planes > 1 && best->layer->filters <= WG_PATCH_PLANE) {
        return;
    }
    for (; cut.across_shift <= MOST_ACROSS_SHIFT && slabs % (1 << cut.across_shift) == 0;
         cut.across_shift++) {
        cut.rows = slabs >> cut.across_shift;
        consider(best, cut);
    }
}

static void search_wgrad(search *best, const kernel *shape, crew staff) {
    const int plane_warps = (int)wg_ceil_div(best->layer->steps, shape->depth);
    const bool takes_two = best->layer->filters > WG_PATCH_PLANE && 2 * plane_warps <= staff.warps;
    const int team = takes_two ? 2 * plane_warps : plane_warps;
    wg_patch_cut cut = {.depth = shape->depth,
                        .planes = takes_two ? 2 : 1,
                        .warps = staff.warps / team * team,
                        .loaders = staff.loaders,
                        .blocks = WG_PATCH_WARPS / (staff.warps + staff.loaders)};
    if (cut.warps == 0) {
        return;
    }
    for (; cut.across_shift <= MOST_ACROSS_SHIFT; cut.across_shift++) {
        for (cut.rows = 1; cut.rows << cut.across_shift <= MOST_WGRAD_SLABS; cut.rows++) {
            consider(best, cut);
        }
    }
}

bool wg_patch_rank_cuts(const wg_patch_layer *layer, const wg_device *device, wg_ranking *ranking,
                        wg_reason *why) {
    const bool wgrad = layer->pass == WG_CONV_WGRAD;
    const kernel *kernels = wgrad ? WGRAD_KERNELS : FORWARD_KERNELS;
    const size_t kernel_count = wgrad ? WG_COUNT(WGRAD_KERNELS) : WG_COUNT(FORWARD_KERNELS);
    const size_t crew_count = wgrad ? WG_COUNT(WGRAD_CREWS) : WG_COUNT(FORWARD_CREWS);
    ranking->count = 0;
    for (size_t i = 0; i < kernel_count * crew_count; i++) {
        const kernel *shape = &kernels[i / crew_count];
        search best = {.layer = layer, .device = device, .cost = HUGE_VAL};
        if (shape->gather != layer->gather) {
            continue;
        }
        if (wgrad) {
            search_wgrad(&best, shape, WGRAD_CREWS[i % crew_count]);
        } else {
            search_forward(&best, shape, FORWARD_CREWS[i % crew_count]);
        }
        if (best.id != 0) {
            wg_rank(ranking, best.id, best.cost);
        }
    }
    ranking->count = (size_t)wg_min((int64_t)ranking->count, MOST_CUTS);
    return ranking->count > 0 ||
           wg_refuse(why,
                     "two patches of %d x %d windows over %d channels, and %d filters' %s, do not "
                     "fit in a block with %d KiB of shared memory",
                     layer->down.span, layer->across.span, layer->channels.value, WG_PATCH_PLANE,
                     wgrad ? "sums" : "weights", (int)(device->shared_bytes >> 10));
}
