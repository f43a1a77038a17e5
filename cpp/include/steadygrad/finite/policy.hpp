#pragma once

#include <Eigen/Core>

#include "steadygrad/finite/alias.hpp"
#include "steadygrad/finite/model.hpp"

namespace steadygrad {

using Matrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

/// A policy on finite spaces, as tables of probabilities. Cells number their entries, `memory` first.
struct TablePolicy {
  /// Row y is the distribution of the action; for a controller, row n is. Empty for a Markov chain, whose
  /// cells are its transitions.
  Matrix actions;
  /// For a controller, row n * Y + y is the distribution of the next node.
  Matrix memory;

  static TablePolicy softmax(const Matrix& logits) {
    const Matrix odds = (logits.colwise() - logits.rowwise().maxCoeff()).array().exp();
    return {odds.array().colwise() / odds.rowwise().sum().array(), {}};
  }

  [[nodiscard]] bool is_chain() const { return actions.size() == 0; }
  [[nodiscard]] bool has_memory() const { return memory.size() > 0; }

  [[nodiscard]] std::size_t cells(const FiniteModel& model) const {
    return is_chain() ? model.parts().transitions.nonZeros() : memory.size() + actions.size();
  }

  void check_against(const FiniteModel& model) const {
    const Eigen::Index rows = has_memory() ? memory.cols() : model.observations();
    const bool fits = is_chain() ? model.actions() == 1 && !has_memory()
                                 : actions.rows() == rows && actions.cols() == model.actions();
    if (!fits || (has_memory() && memory.rows() != rows * model.observations())) {
      refuse("The policy's tables do not fit the model's ", model.observations(), " observations and ",
             model.actions(), " actions.");
    }
    check_rows(actions);
    check_rows(memory);
  }

  static void check_rows(const Matrix& table) {
    for (Eigen::Index row = 0; row < table.rows(); ++row) {
      if ((table.row(row).array() >= 0).all() && std::abs(table.row(row).sum() - 1) <= kSumTolerance)
        continue;
      refuse("Row ", row, " of the policy is not a distribution. Its logits must be finite.");
    }
  }
};

/// From the weights of a softmax table's cells to the gradient in its logits.
inline Eigen::ArrayXd softmax_pull_back(const Matrix& probabilities, const Eigen::ArrayXd& weights) {
  const Eigen::Map<const Matrix> table(weights.data(), probabilities.rows(), probabilities.cols());
  const Matrix gradient = table - table.rowwise().sum().asDiagonal() * probabilities;
  return gradient.reshaped<Eigen::RowMajor>();
}

/// Draws a column from any row of a table of probabilities.
inline AliasTable<std::uint32_t> alias_table(const Matrix& probabilities) {
  AliasTable<std::uint32_t> table;
  table.reserve(probabilities.size());
  for (Eigen::Index row = 0; row < probabilities.rows(); ++row) {
    for (std::uint32_t k = 0; k < probabilities.cols(); ++k) table.add(probabilities(row, k), k);
    table.close_row();
  }
  return table;
}

/// The same for sparse rows, where `parts(entry)...` say what a stored entry stands for.
template <class... MakePart>
auto alias_table(const Distributions& rows, MakePart... parts) {
  AliasTable<decltype(parts(0))...> table;
  table.reserve(rows.nonZeros());
  for (Eigen::Index row = 0; row < rows.rows(); ++row) {
    for (int entry = rows.outerIndexPtr()[row]; entry < rows.outerIndexPtr()[row + 1]; ++entry) {
      table.add(rows.valuePtr()[entry], parts(entry)...);
    }
    table.close_row();
  }
  return table;
}

inline AliasTable<std::uint32_t> alias_table(const Distributions& rows) {
  return alias_table(rows,
                     [&](int entry) { return static_cast<std::uint32_t>(rows.innerIndexPtr()[entry]); });
}

}  // namespace steadygrad
