"""The computations behind the simulator view: editing weights, tracing rows and error surfaces."""
