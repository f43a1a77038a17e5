// Sparse matrices whose rows are probability distributions, and their checks.
#pragma once

#include <Eigen/SparseCore>
#include <cmath>
#include <functional>
#include <limits>
#include <string>

#include "steadygrad/core/error.hpp"

namespace steadygrad {

using Distributions = Eigen::SparseMatrix<double, Eigen::RowMajor>;

/// Says what a row or column stands for, in an error message.
using Describe = std::function<std::string(Eigen::Index)>;

/// How far from 1 a sum may be and still pass as rounding in typed numbers.
inline constexpr double kSumTolerance = 1e-3 + 1e-12;

namespace detail {

inline bool looks_transposed(const Distributions& rows, Eigen::Index bad_row) {
  const Eigen::Index size = rows.cols();
  if (rows.rows() % size != 0) return false;
  Eigen::ArrayXd sums = Eigen::ArrayXd::Zero(size);
  const Eigen::Index first = bad_row - (bad_row % size);
  for (Eigen::Index row = first; row < first + size; ++row) {
    for (Distributions::InnerIterator entry(rows, row); entry; ++entry) sums[entry.col()] += entry.value();
  }
  return ((sums - 1).abs() <= kSumTolerance).all();
}

}  // namespace detail

/// Refuses rows that are not distributions, and rescales the rest. A second call changes no bit.
inline void normalise(Distributions& rows, const Describe& row_name, const Describe& column_name) {
  rows.makeCompressed();
  for (Eigen::Index row = 0; row < rows.rows(); ++row) {
    double sum = 0;
    double terms = 1;
    for (Distributions::InnerIterator entry(rows, row); entry; ++entry, ++terms) {
      if (!std::isfinite(entry.value()) || entry.value() < 0) {
        refuse(row_name(row), " hold ", entry.value(), " for ", column_name(entry.col()),
               ". A probability must be a number from 0 to 1.");
      }
      sum += entry.value();
    }
    if (std::abs(sum - 1) > kSumTolerance) {
      refuse(row_name(row), " sum to ", sum, ", not 1. ",
             detail::looks_transposed(rows, row)
                 ? "The columns sum to 1, so pass the transpose: each row must be a distribution."
                 : "Correct them, or divide them by their sum.");
    }
    if (std::abs(sum - 1) <= terms * std::numeric_limits<double>::epsilon()) continue;
    for (Distributions::InnerIterator entry(rows, row); entry; ++entry) entry.valueRef() /= sum;
  }
}

}  // namespace steadygrad
