#include "kernels/gemm/engine.h"

#include "kernels/common/clear.h"
#include "kernels/common/workspace.h"
#include "kernels/gemm/cost.h"
#include "kernels/gemm/staging.h"

/* What a configuration's cost grows by for each better one of its kind. */
static const double SIMILARITY_PENALTY = 0.01;

/* The operands' own size, and some more. */
static double workspace_limit(const wg_matmuls *matmuls) {
    double inputs = 0;
    double outputs = 0;
    for (int i = 0; i < matmuls->count; i++) {
        const wg_matmul *part = &matmuls->parts[i];
        const double read = wg_input_bytes(part);
        inputs = read > inputs ? read : inputs; /* the parts share theirs */
        outputs += (double)part->matrices * part->out.rows * part->out.columns *
                   (double)wg_dtype_size(part->out.type);
    }
    return inputs + outputs + WG_SPARE_WORKSPACE;
}

/* Each part has a workspace of its own, so that none finds another's data in its counters. */
static int64_t workspace_of(const wg_staging *part, const wg_config_estimate *estimated) {
    return part->bytes + wg_round_up(estimated->workspace_bytes, WG_OPERAND_ALIGNMENT);
}

static bool is_direct(const wg_engine *engine, const wg_matmuls *matmuls, int64_t id) {
    return engine->is_direct != NULL && engine->is_direct(&matmuls->parts[0], id);
}

static wg_staging stage(const wg_engine *engine, const wg_matmul *matmul, bool direct,
                        void *workspace) {
    return direct ? (wg_staging){.matmul = *matmul} : wg_stage_matmul(engine, matmul, workspace);
}

static void stage_all(const wg_engine *engine, const wg_matmuls *matmuls, bool direct,
                      wg_staging *parts) {
    for (int i = 0; i < matmuls->count; i++) {
        parts[i] = stage(engine, &matmuls->parts[i], direct, NULL);
    }
}

static bool estimate_all(const wg_engine *engine, const wg_staging *parts, int count,
                         const wg_device *device, int64_t id, wg_config_estimate *total) {
    *total = (wg_config_estimate){0};
    for (int i = 0; i < count; i++) {
        wg_config_estimate one;
        if (!engine->estimate(&parts[i].matmul, device, id, &one)) {
            return false;
        }
        total->cost += one.cost + wg_repack_cycles(device, parts[i].bytes);
        total->workspace_bytes += workspace_of(&parts[i], &one);
        total->tiles += one.tiles;
        total->waves += one.waves;
        total->kind = one.kind;
    }
    return true;
}

static bool accepts(const wg_engine *engine, const wg_matmul *matmul, const wg_device *device,
                    wg_reason *why) {
    /* Tiles and splits reach past an edge, and their coordinates must still fit an int. */
    enum { LONGEST = INT32_MAX - 65536 };
    if (matmul->out.rows > LONGEST || matmul->out.columns > LONGEST || matmul->k > LONGEST) {
        return wg_refuse(why, "sizes end at %d", LONGEST);
    }
    return engine->accepts(matmul, device, why);
}

/* The repacking kernel counts vectors in an int. */
static bool can_repack(const wg_staging *parts, int count) {
    for (int i = 0; i < count; i++) {
        if (parts[i].bytes / WG_VECTOR_BYTES > INT32_MAX) {
            return false;
        }
    }
    return true;
}

bool wg_engine_rank(const wg_engine *engine, const wg_matmuls *matmuls, const wg_device *device,
                    wg_ranking *ranking, wg_reason *why) {
    wg_staging parts[2][WG_MAX_PARTS]; /* staged, and direct */
    stage_all(engine, matmuls, false, parts[false]);
    stage_all(engine, matmuls, true, parts[true]);
    for (int i = 0; i < matmuls->count; i++) {
        if (!accepts(engine, &parts[false][i].matmul, device, why)) {
            return false;
        }
    }
    const wg_dtype type = matmuls->parts[0].type;
    const int64_t count = engine->count(type);
    const double limit = workspace_limit(matmuls);
    const char *obstacle = "it has too many tiles";
    wg_ranking by_cost = {0};
    wg_config_estimate total;
    for (int64_t id = 0; id < count; id++) {
        const wg_staging *own = parts[is_direct(engine, matmuls, id)];
        if (!estimate_all(engine, own, matmuls->count, device, id, &total)) {
            continue;
        }
        if ((double)total.workspace_bytes <= limit && can_repack(own, matmuls->count)) {
            wg_rank(&by_cost, id, total.cost);
        } else {
            obstacle = "padding its rows to 16 bytes would take too much workspace";
        }
    }
    /* Autotuning a few finds the best more often if they differ, so similar ones move back. */
    int64_t kinds[WG_MAX_CONFIGS];
    ranking->count = 0;
    for (size_t i = 0; i < by_cost.count; i++) {
        const int64_t id = by_cost.ids[i];
        estimate_all(engine, parts[is_direct(engine, matmuls, id)], 1, device, id, &total);
        kinds[i] = total.kind;
        int similar = 0;
        for (size_t better = 0; better < i; better++) {
            similar += kinds[better] == kinds[i];
        }
        wg_rank(ranking, id, by_cost.costs[i] * (1 + SIMILARITY_PENALTY * similar));
    }
    return ranking->count > 0 || wg_refuse(why, "%s", obstacle);
}

bool wg_engine_configs(const wg_engine *engine, const wg_matmuls *matmuls, const wg_device *device,
                       wg_configs *list, wg_reason *why) {
    wg_ranking ranking;
    if (!wg_engine_rank(engine, matmuls, device, &ranking, why)) {
        return false;
    }
    for (size_t i = 0; i < ranking.count; i++) {
        engine->add_config(list, matmuls->parts[0].type, ranking.ids[i]);
    }
    return true;
}

void wg_engine_plan(const wg_engine *engine, const wg_matmuls *matmuls, const wg_task *task,
                    wg_plan *plan) {
    wg_staging parts[WG_MAX_PARTS];
    wg_config_estimate total;
    stage_all(engine, matmuls, is_direct(engine, matmuls, task->config->id), parts);
    estimate_all(engine, parts, matmuls->count, task->device, task->config->id, &total);
    plan->workspace_bytes = (size_t)total.workspace_bytes;
    plan->tiles = total.tiles * matmuls->groups;
    /* Each launch rounds up its own waves, so their sum would explain no cliff. */
    plan->waves = matmuls->count * matmuls->groups == 1 ? total.waves : 0;
    wg_explain_staging(&matmuls->parts[0], &parts[0], &matmuls->names, plan);
}

static const void *skip(const void *data, int64_t elements, wg_dtype type) {
    return data == NULL ? NULL : (const char *)data + elements * (int64_t)wg_dtype_size(type);
}

static wg_matmul part_in_group(const wg_matmuls *matmuls, int index, int64_t group) {
    wg_matmul part = matmuls->parts[index];
    wg_output *out = &part.out;
    part.a.data = skip(part.a.data, group * matmuls->a_step, part.type);
    part.b.data = skip(part.b.data, group * matmuls->b_step, part.type);
    out->bias = skip(out->bias, group * out->columns, out->type);
    out->residual = skip(out->residual, group * matmuls->out_step, out->type);
    out->data = (char *)out->data + group * matmuls->out_step * (int64_t)wg_dtype_size(out->type);
    return part;
}

static bool launch_group(const wg_engine *engine, const wg_matmuls *matmuls, int group,
                         const wg_task *task, const wg_buffers *buffers, wg_reason *why) {
    char *workspace = buffers->workspace;
    for (int i = 0; i < matmuls->count; i++) {
        const wg_matmul part = part_in_group(matmuls, i, group);
        const wg_staging staged =
            stage(engine, &part, is_direct(engine, matmuls, task->config->id), workspace);
        wg_buffers rest = *buffers;
        if (workspace != NULL) {
            wg_config_estimate estimated;
            engine->estimate(&staged.matmul, task->device, task->config->id, &estimated);
            rest.workspace = workspace + staged.bytes;
            workspace += workspace_of(&staged, &estimated);
        }
        if (!wg_launch_repacks(staged.repacks, staged.count, buffers, why) ||
            !engine->launch(&staged.matmul, task, &rest, why)) {
            return false;
        }
    }
    return true;
}

bool wg_engine_launch(const wg_engine *engine, const wg_matmuls *matmuls, const wg_task *task,
                      const wg_buffers *buffers, wg_reason *why) {
    bool launched = matmuls->cleared_bytes == 0 ||
                    wg_launch_clear(matmuls->cleared, matmuls->cleared_bytes, buffers, why);
    for (int group = 0; launched && group < matmuls->groups; group++) {
        launched = launch_group(engine, matmuls, group, task, buffers, why);
    }
    return launched;
}
