# Written by python/generate_stubs.py; do not edit.
from collections.abc import Sequence

from ._optimizer import Optimizer
from ._python_layer import Layer as Layer
from ._schema import Settings

class Add(Layer):
    """The sum of its inputs, which have one shape.

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class BatchNorm(Layer):
    """y = γ·(x − μ)/√(σ² + ε) + β for each channel of [N, C] or [N, C, H, W].

    Training uses the batch's mean and biased variance, and moves the running statistics towards
    the mean and the unbiased variance. Evaluation uses the running ones. So does training on a
    single value a channel or with `frozen`, which leaves them alone.

    Args:
        factor: The new batch's share in the running statistics: 1 − momentum. Set one of the
            two.
        scale: Starting values of γ and β: one for all channels, or one for each.
        scale_filler: Default: 1.
        bias_filler: Default: 0.
        scale_decay: Adds scale_decay·Σγ² to the loss.
        frozen: Training uses the running statistics and leaves them alone. γ and β still learn.
        defer_stats: The running statistics change at the optimizer's step, not in Forward.
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        factor: float = 0.1,
        momentum: float = 0.9,
        epsilon: float = 1e-05,
        scale: float | Sequence[float] | None = None,
        bias: float | Sequence[float] | None = None,
        scale_filler: Settings | None = None,
        bias_filler: Settings | None = None,
        scale_decay: float = 0.0,
        frozen: bool = False,
        defer_stats: bool = False,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Bias(Layer):
    """y = x + b for each channel of [N, C, ...]. b is [C] and starts at 0.

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Clip(Layer):
    """Holds x within [min, max]. The gradient passes where x lies within them, the bounds
    included.

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        min: float | None = None,
        max: float | None = None,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Concat(Layer):
    """Puts its inputs end to end along an axis. Axis 0 joins batches, which only works outside a
    Net.

    Args:
        axis: Counts the batch's axis as 0; a negative one counts from the end.
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        axis: int = 1,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Convolution(Layer):
    """2-D cross-correlation of [N, C, H, W] with a weight [K, C / group, kernel height, kernel
    width], plus a bias [K], if any.

    Args:
        pad: Zeros on each side. Default: 0.
        group: Splits the channels of input and output into this many separate convolutions.
        stride: Default: 1.
        weight_filler: Default: msra.
        bias_filler: Default: 0.
        dilation: Default: 1.
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        num_output: int | None = None,
        kernel_size: int | Sequence[int] | None = None,
        *,
        bias_term: bool = True,
        pad: int | Sequence[int] | None = None,
        group: int = 1,
        stride: int | Sequence[int] | None = None,
        weight_filler: Settings | None = None,
        bias_filler: Settings | None = None,
        pad_h: int | None = None,
        pad_w: int | None = None,
        kernel_h: int | None = None,
        kernel_w: int | None = None,
        stride_h: int | None = None,
        stride_w: int | None = None,
        dilation: int | Sequence[int] | None = None,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Dense(Layer):
    """y = x·W + b over the flattened sample. W is [inputs, outputs] and b, if any, [outputs].

    Args:
        weight_filler: Default: msra.
        bias_filler: Default: 0.
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        num_output: int | None = None,
        *,
        bias_term: bool = True,
        weight_filler: Settings | None = None,
        bias_filler: Settings | None = None,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class DiffDense(Layer):
    """A dense layer that also takes SparseRows, and can update an earlier output from the inputs
    that changed: y = previous + Σ δ·W[i, :] over the pairs (i, δ). Both cost pairs × outputs,
    whatever the input's size. Sparse rows have no gradient, so Backward gives an empty one for
    them.

    Args:
        weight_filler: Default: msra.
        bias_filler: Default: 0.
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        num_output: int | None = None,
        *,
        bias_term: bool = True,
        weight_filler: Settings | None = None,
        bias_filler: Settings | None = None,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Dropout(Layer):
    """Zeroes each value with probability p while training and scales the rest by 1 / (1 − p).

    Args:
        dropout_ratio: The probability that a value is zeroed, from [0, 1).
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        dropout_ratio: float = 0.5,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Flatten(Layer):
    """Makes each sample one vector, in C, H, W order.

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Identity(Layer):
    """An element-wise function: identity.

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class LRN(Layer):
    """Local response normalisation of [N, C, ...]: y = x/(k + alpha/n·Σx²)^beta. The sum for
    channel c is over the n = local_size channels from c − ⌊n/2⌋ on, as far as they exist.

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        local_size: int = 5,
        *,
        alpha: float = 1.0,
        beta: float = 0.75,
        k: float = 1.0,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class PReLU(Layer):
    """y = x above 0, else a·x. The learned slope a is [C], or [1] where the channels share it.

    Args:
        filler: Default: 0.25.
        channel_shared: One a for all channels.
        format: Only "NCHW".
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        filler: Settings | None = None,
        channel_shared: bool = False,
        format: str = "NCHW",
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Pooling(Layer):
    """The maximum or the average of each window of [N, C, H, W].

    Args:
        pool: "MAX" or "AVE".
        pad: Less than the kernel.
        global_pooling: One window over the whole image, in place of the sizes above.
        ceil: Rounds the output's size up. No window starts beyond the input.
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        kernel_size: int | None = None,
        stride: int = 1,
        *,
        pool: str = "MAX",
        pad: int = 0,
        kernel_h: int | None = None,
        kernel_w: int | None = None,
        stride_h: int | None = None,
        stride_w: int | None = None,
        pad_h: int | None = None,
        pad_w: int | None = None,
        global_pooling: bool = False,
        ceil: bool = False,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class RNN(Layer):
    """Stacks of ReLU, tanh, LSTM or GRU cells over [N, T, F] or [N, 1, T, F], from a state of
    zeros. The output is [N, T, directions·H], or each direction's last state, [N,
    directions·H].

    The formulas and the parameters' names, shapes and order are PyTorch's: for each stack and
    direction, weight_ih [G·H, inputs], weight_hh [G·H, H], bias_ih and bias_hh [G·H], with G
    gates.

    Args:
        dropout: Dropout between stacks.
        input_mode: Only "linear".
        direction: "unidirectional" or "bidirectional".
        rnn_mode: "relu", "tanh", "lstm" or "gru".
        return_sequences: true gives every step's output, [T, directions·hidden_size]. false
            gives each direction's last, [directions·hidden_size].
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        hidden_size: int | None = None,
        *,
        num_stacks: int = 1,
        dropout: float = 0.0,
        input_mode: str = "linear",
        direction: str = "unidirectional",
        rnn_mode: str = "relu",
        return_sequences: bool = True,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class ReLU(Layer):
    """An element-wise function: x above 0, else negative_slope·x; NaN passes.

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        negative_slope: float = 0.0,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Scale(Layer):
    """y = w·x for each channel of [N, C, ...]. w is [C] and starts at 1.

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Sigmoid(Layer):
    """An element-wise function: 1/(1 + exp(−x)).

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Slice(Layer):
    """Cuts its input into pieces along an axis. Axis 0 cuts the batch, which only works outside a
    Net.

    Args:
        slice_point: Where the pieces after the first begin.
        axis: As for concat.
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        slice_point: int | Sequence[int] | None = None,
        *,
        axis: int = 1,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Softmax(Layer):
    """y = exp(x)/Σ exp(x) over axis 1: the classes of [N, C], or each pixel's of [N, C, H, W].

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Split(Layer):
    """Gives its input several times, without copying it, and sums the gradients that come back.

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        output_size: int = 2,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Swish(Layer):
    """An element-wise function: x·sigmoid(x).

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...

class Tanh(Layer):
    """An element-wise function: tanh.

    Args:
        name: Default: the type and a count, such as "relu2".
        input: The earlier layers or net inputs that it reads. Default: the layer before.
        param: One for each parameter, in the order of param_values().
        share: An earlier layer whose parameters it uses. Their gradients are summed.
        optimizer: Updates this layer in place of the net's optimizer. The schedule applies to
            it too.
        max_gain: For dense, convolution and batchnorm. After each step, W ← W/max(1,
            n/max_gain), where n is the largest ‖Wx‖/‖x‖ in the step's batch. It wins over
            lipschitz.
    """

    def __init__(
        self,
        *,
        name: str | None = None,
        input: str | Sequence[str] | None = None,
        param: Settings | Sequence[Settings] | None = None,
        share: str | None = None,
        optimizer: Optimizer | Settings | None = None,
        max_gain: float | None = None,
        lipschitz: Settings | None = None,
    ) -> None: ...
