"""Time the analyzer against least squares, and trace its memory on wide data.

python benchmarks/linear_speed.py
"""

import time
import tracemalloc

import numpy as np
from sklearn.linear_model import LinearRegression

from skbootstop import LinearEarlyStopAnalyzer
from skbootstop.datasets import make_linear_problem


def seconds(estimator, problem):
    start = time.process_time()
    estimator.fit(problem.data, problem.target)
    return time.process_time() - start


def peak_megabytes(estimator, problem):
    tracemalloc.start()
    estimator.fit(problem.data, problem.target)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    analyzer = LinearEarlyStopAnalyzer(random_state=0)
    for shape in [(100_000, 200), (200, 5000)]:
        problem = make_linear_problem(*shape, correlation=0.5, random_state=0)
        # Taking turns spreads any other load on the machine over both.
        times = [
            [
                seconds(estimator, problem)
                for estimator in (analyzer, LinearRegression())
            ]
            for _ in range(5)
        ]
        ours, theirs = np.median(times, axis=0)
        print(
            f"{shape[0]:,} x {shape[1]:,}: analyzer {ours:.2f} s, LinearRegression "
            f"{theirs:.2f} s, ratio {ours / theirs:.2f}; analyzer's peak "
            f"{peak_megabytes(analyzer, problem):.0f} MB"
        )
    print(f"One 5,000 x 5,000 matrix is {8 * 5000**2 / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
