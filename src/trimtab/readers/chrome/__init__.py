"""Chrome traces, such as PyTorch's."""
