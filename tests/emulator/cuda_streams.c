/* The emulated runtime: streams, events and graphs. Work runs as it is enqueued, and a graph runs
 * in the order of its capture, which is one of the orders that a card might choose. */
#include "tests/emulator/runtime.h"
#include "tests/emulator/support.h"

#include <pthread.h>
#include <stdlib.h>

struct CUgraph_st {
    emu_work *nodes;
    size_t count;
    int owners; /* itself, and the executables made from it */
};

struct CUevent_st {
    uint64_t nanoseconds;
    uint64_t capture; /* that it was recorded in, or 0 */
    int card;
};

struct CUstream_st {
    uint64_t capture; /* the last that it took part in */
    int card;
};

/* There is one at a time. */
static struct {
    cudaGraph_t graph;
    uint64_t serial;
    bool is_invalidated;
} capture;

static bool is_capturing(cudaStream_t stream) {
    const bool is_default = !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread;
    return capture.graph && !is_default && stream->capture == capture.serial;
}

static int current_card(void) {
    int card = 0;
    (void)cudaGetDevice(&card);
    return card;
}

static int card_of(cudaStream_t stream) {
    return !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread ? current_card()
                                                                                  : stream->card;
}

static void run_alone(const emu_work *work) {
    static bool follows_kernel;
    if (emu_device_state() != cudaSuccess) {
        return;
    }
    if (work->type == cudaGraphNodeTypeMemcpy) {
        memmove(work->to, work->from, work->bytes);
    } else if (work->type == cudaGraphNodeTypeMemset) {
        memset(work->to, work->byte, work->bytes);
    } else {
        emu_launch launch = work->launch;
        launch.uses_pdl &= follows_kernel;
        const char *report = emu_run(&launch);
        if (report) {
            emu_break_device(report);
        }
    }
    follows_kernel = work->type == cudaGraphNodeTypeKernel;
}

/* Threads may enqueue work, and take turns. */
static void run(const emu_work *work) {
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&turn);
    run_alone(work);
    pthread_mutex_unlock(&turn);
}

cudaError_t emu_enqueue(cudaStream_t stream, emu_work work) {
    const cudaError_t earlier = emu_device_state();
    if (work.type == cudaGraphNodeTypeKernel && card_of(stream) != current_card()) {
        free(work.launch.parameters);
        return emu_refuse(cudaErrorInvalidResourceHandle, "a launch on another card's stream");
    }
    if (is_capturing(stream)) {
        *EMU_APPEND(capture.graph->nodes, capture.graph->count, emu_work) = work;
    } else {
        run(&work);
        free(work.launch.parameters);
    }
    return earlier;
}

/* ---- Streams and events ---- */

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned int flags) {
    (void)flags;
    *pStream = emu_new(1, sizeof **pStream);
    (*pStream)->card = current_card();
    return cudaSuccess;
}

cudaError_t cudaStreamCreate(cudaStream_t *pStream) {
    return cudaStreamCreateWithFlags(pStream, cudaStreamDefault);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
    free(stream);
    return cudaSuccess;
}

static cudaError_t wait_unless(bool is_captured) {
    capture.is_invalidated |= is_captured;
    return is_captured ? emu_refuse(cudaErrorStreamCaptureUnsupported, "a wait during capture")
                       : emu_device_state();
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
    return wait_unless(is_capturing(stream));
}

cudaError_t cudaDeviceSynchronize(void) {
    return wait_unless(capture.graph != NULL);
}

cudaError_t cudaEventCreate(cudaEvent_t *event) {
    *event = emu_new(1, sizeof **event);
    (*event)->card = current_card();
    return cudaSuccess;
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t *event, unsigned int flags) {
    (void)flags;
    return cudaEventCreate(event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
    free(event);
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
    if (event->card != card_of(stream)) {
        return emu_refuse(cudaErrorInvalidResourceHandle, "an event on another card's stream");
    }
    event->nanoseconds = emu_nanoseconds();
    event->capture = is_capturing(stream) ? capture.serial : 0;
    return emu_device_state();
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
    return wait_unless(capture.graph && event->capture == capture.serial);
}

/* The time that emulating took. */
cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end) {
    *ms = (float)(int64_t)(end->nanoseconds - start->nanoseconds) / 1e6F;
    return emu_device_state();
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned int flags) {
    (void)flags;
    if (capture.graph && event->capture == capture.serial) {
        stream->capture = capture.serial;
    }
    return cudaSuccess;
}

/* ---- Graphs ---- */

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, enum cudaStreamCaptureMode mode) {
    (void)mode;
    if (capture.graph || !stream || stream == cudaStreamLegacy || stream == cudaStreamPerThread) {
        return emu_refuse(cudaErrorStreamCaptureUnsupported,
                          "the emulator captures one stream at a time, and not the default one");
    }
    capture.graph = emu_new(1, sizeof *capture.graph);
    capture.graph->owners = 1;
    capture.is_invalidated = false;
    stream->capture = ++capture.serial;
    return cudaSuccess;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                  enum cudaStreamCaptureStatus *pCaptureStatus) {
    *pCaptureStatus =
        is_capturing(stream) ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t *pGraph) {
    if (!is_capturing(stream)) {
        return emu_refuse(cudaErrorIllegalState, "the stream is not being captured");
    }
    *pGraph = capture.graph;
    capture.graph = NULL;
    if (capture.is_invalidated) {
        (void)cudaGraphDestroy(*pGraph);
        *pGraph = NULL;
        return emu_refuse(cudaErrorStreamCaptureInvalidated,
                          "an earlier error invalidated the capture");
    }
    return cudaSuccess;
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
    if (--graph->owners == 0) {
        for (size_t i = 0; i < graph->count; i++) {
            free(graph->nodes[i].launch.parameters);
        }
        free(graph->nodes);
        free(graph);
    }
    return cudaSuccess;
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *numNodes) {
    *numNodes = nodes && *numNodes < graph->count ? *numNodes : graph->count;
    for (size_t i = 0; nodes && i < *numNodes; i++) {
        nodes[i] = (cudaGraphNode_t)&graph->nodes[i];
    }
    return cudaSuccess;
}

cudaError_t cudaGraphNodeGetType(cudaGraphNode_t node, enum cudaGraphNodeType *pType) {
    *pType = ((const emu_work *)node)->type;
    return cudaSuccess;
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t *pGraphExec, cudaGraph_t graph,
                                          unsigned long long flags) {
    (void)flags;
    graph->owners++;
    *pGraphExec = (cudaGraphExec_t)graph;
    return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t graphExec) {
    return cudaGraphDestroy((cudaGraph_t)graphExec);
}

cudaError_t cudaGraphUpload(cudaGraphExec_t graphExec, cudaStream_t stream) {
    (void)graphExec, (void)stream;
    return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t graphExec, cudaStream_t stream) {
    const struct CUgraph_st *graph = (cudaGraph_t)graphExec;
    const cudaError_t earlier = emu_device_state();
    if (is_capturing(stream)) {
        return wait_unless(true);
    }
    for (size_t i = 0; i < graph->count; i++) {
        run(&graph->nodes[i]);
    }
    return earlier;
}
