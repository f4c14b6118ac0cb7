import os

# One thread means one for numpy too, here and in every app. It reads these when it is imported.
os.environ.update(OPENBLAS_NUM_THREADS="1", OMP_NUM_THREADS="1")
