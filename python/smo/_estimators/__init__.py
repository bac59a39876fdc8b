"""scikit-learn's five SVMs, and what all estimators share. A fit happens in ``fit.py``."""
