"""What cuDNN's layers compute, written with NumPy. Gradients are checked against differences of these."""

import numpy as np


def windows(x, size, padding, stride, dilation, fill=0.0):
    """Shaped (images, channels, output..., window...)."""
    axes = tuple(range(2, x.ndim))
    padded = np.pad(x, [(0, 0), (0, 0), *((p, p) for p in padding)], constant_values=fill)
    spans = [(s - 1) * d + 1 for s, d in zip(size, dilation, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(padded, spans, axes)
    return view[(..., *(slice(None, None, step) for step in (*stride, *dilation)))]


def convolve(x, w, padding, stride, dilation, flips=False):
    groups, spatial = x.shape[1] // w.shape[1], x.ndim - 2
    w = np.flip(w, range(2, w.ndim)) if flips else w
    patches = np.split(windows(x, w.shape[2:], padding, stride, dilation), groups, 1)
    axes = ([1, *range(-spatial, 0)], list(range(1, w.ndim)))
    outputs = [np.tensordot(part, kernel, axes) for part, kernel in zip(patches, np.split(w, groups), strict=True)]
    return np.moveaxis(np.concatenate(outputs, -1), -1, 1)


def pool(x, mode, size, padding, stride):
    view = windows(x, size, padding, stride, [1] * len(size), 0.0 if mode == 1 else np.nan)
    return (np.nanmax if mode == 0 else np.nanmean)(view, tuple(range(-len(size), 0)))


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


ACTIVATIONS = {
    "SIGMOID": sigmoid,
    "RELU": lambda x: np.maximum(x, 0),
    "TANH": np.tanh,
    "CLIPPED_RELU": lambda x: np.clip(x, 0, 0.5),
    "ELU": lambda x: np.where(x > 0, x, 0.5 * np.expm1(x)),
    "SWISH": lambda x: x * sigmoid(x),
}


def log_softmax(x, axes):
    return x - np.log(np.exp(x).sum(axes, keepdims=True))


def batch_norm(x, scale, bias, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-3) * scale + bias


def local_response(x, width, alpha, beta, k):
    sums = [(x[:, max(c - (width - 1) // 2, 0) : c + width // 2 + 1] ** 2).sum(1) for c in range(x.shape[1])]
    return x * (k + alpha / width * np.stack(sums, 1)) ** -beta


def sample(x, grid):
    across, down = (
        np.maximum(0, 1 - abs((grid[..., axis, None] + 1) * (size - 1) / 2 - np.arange(size)))
        for axis, size in ((0, x.shape[3]), (1, x.shape[2]))
    )
    return np.einsum("ncij,nhwi,nhwj->nchw", x, down, across)


def ctc(x, labels):
    """By trying every path."""
    logs, total = log_softmax(x, 1), 0
    for path in np.ndindex(*[x.shape[1]] * len(x)):
        if [kind for t, kind in enumerate(path) if kind and (t == 0 or path[t - 1] != kind)] == labels:
            total += np.exp(logs[range(len(x)), path].sum())
    return -np.log(total)


def recur(cell, x, h, c, weights, directions, clip):
    """One sequence. Each pass has an input matrix, a recurrent one, their biases, and perhaps a projection."""
    h, c = h.copy(), c.copy()
    for layer in range(len(weights) // directions):
        outputs = []
        for number in range(layer * directions, (layer + 1) * directions):
            (w, r, bw, br, projection), step, states = weights[number], -1 if number % directions else 1, []
            for value in x[::step]:
                given, fed = w @ value + bw, r @ h[number] + br
                total = given + fed
                if cell == "LSTM":
                    c[number] = np.clip(sigmoid(total[1]) * c[number] + sigmoid(total[0]) * np.tanh(total[2]), *clip)
                    h[number] = projection @ (sigmoid(total[3]) * np.tanh(c[number]))
                elif cell == "GRU":
                    fresh = np.tanh(given[2] + sigmoid(total[0]) * fed[2])
                    h[number] = fresh + sigmoid(total[1]) * (h[number] - fresh)
                else:
                    h[number] = ACTIVATIONS[cell.removeprefix("RNN_")](total[0])
                states.append(h[number].copy())
            outputs.append(states[::step])
        x = np.concatenate(outputs, 1)
    return x, h, c
