"""Array-only algorithms: metrics, attribution, saliency, autoregression and Lipschitz bounds."""
