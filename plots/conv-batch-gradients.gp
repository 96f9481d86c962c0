TITLE = "Convolution's gradients: time per item by batch size"
# The batch layout would leave a few large batches in a mostly empty frame.
if (x_min[1] > 16) {
    NOTE = "Lower is better."
    X_LABEL = "batch (items)"; Y_LABEL = "time per item (µs)"
    load "common/lines.gp"
} else {
    load "common/batch.gp"
}
