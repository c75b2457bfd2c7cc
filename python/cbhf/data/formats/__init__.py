"""The sparse formats: XC, LIBSVM, ARFF and sparse Parquet."""
