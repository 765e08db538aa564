"""Training speed of the engine, scikit-learn, PyTorch and JAX on identical workloads."""
