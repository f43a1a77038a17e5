// The recurrence of Algorithms 1 and 2 in block form. The paper runs forwards and adds reward times trace;
// this runs backwards and adds score times discounted reward. The two sums have the same terms.
#pragma once

#include <Eigen/Core>
#include <array>
#include <utility>

#include "steadygrad/weigh/weighing.hpp"

namespace steadygrad {

template <int kWidth>
using Weight = Eigen::Array<double, kWidth, 1>;

/// The plain forms leave out durations and control rewards, and know where to find a reward.
enum class Form : std::uint8_t { kGeneral, kPlain, kPlainByLabel };

template <int kWidth, Form kForm>
class Kernel {
 public:
  using Vector = Weight<kWidth>;

  Kernel(const Weighing& weighing, const Tape& tape, double baseline)
      : rewards_(tape.legend != nullptr ? tape.legend->rewards.data() : tape.rewards.data()),
        labels_(tape.legend != nullptr ? tape.cells.data() : nullptr),
        durations_(tape.shape.durations ? tape.durations.data() : nullptr),
        lanes_(tape.lanes),
        length_(tape.length) {
    for (int c = 0; const Channel& channel : weighing.channels) {
      const bool visit = channel.signal == Signal::kVisit;
      const double per_duration = channel.signal == Signal::kReward ? -baseline : 1.0;
      decay[c] = channel.beta;
      first_lag[c] = weighing.control_rewards && !visit ? 1 : channel.beta;
      per_reward_[c] = channel.signal == Signal::kReward ? 1 : 0;
      (visit || durations_ == nullptr ? constant_ : per_duration_)[c++] = per_duration;
    }
  }

  /// Calls add(step, copy, weight) for the oldest `scored` steps of each lane, then done(lane, the
  /// discounted sum of its whole tape). Nearby calls have different values of `copy`, from 0 to 7.
  void backwards(std::size_t scored, auto add, auto done) const {
    constexpr std::size_t kBundle = kWidth <= 4 ? 8 : 32 / kWidth;
    std::size_t lane = 0;
    for (; lane + kBundle <= lanes_; lane += kBundle) bundle<kBundle>(lane, scored, add, done);
    for (; lane < lanes_; ++lane) bundle<1>(lane, scored, add, done);
  }

  Vector decay = Vector::Zero();
  Vector first_lag = Vector::Zero();

 private:
  static constexpr bool kPlain = kForm != Form::kGeneral;

  /// Runs a few lanes together, with their sums in registers.
  template <std::size_t kLanes>
  [[gnu::noinline, gnu::flatten]] void bundle(std::size_t first, std::size_t scored, auto add,
                                              auto done) const {
    const Kernel self = *this;  // a local copy cannot alias what `add` writes
    std::array<Vector, kLanes> later;
    later.fill(Vector::Zero());
    const auto each_lane = [](auto visit) {
      [&]<std::size_t... kLane>(std::index_sequence<kLane...>) {
        (visit(kLane), ...);
      }(std::make_index_sequence<kLanes>{});
    };
    for (std::size_t t = self.length_; t-- > scored;) {
      const std::size_t row = (t * self.lanes_) + first;
      each_lane([&](std::size_t k) { later[k] = self.signal(row + k) + self.decay * later[k]; });
    }
    for (std::size_t t = scored; t-- > 0;) {
      const std::size_t row = (t * self.lanes_) + first;
      each_lane([&](std::size_t k) {
        const Vector now = self.signal(row + k);
        const Vector weight = now + (kPlain ? self.decay : self.first_lag) * later[k];
        later[k] = kPlain ? weight : now + self.decay * later[k];
        add(row + k, kLanes == 1 ? t % 8 : k, weight);
      });
    }
    each_lane([&](std::size_t k) { done(first + k, later[k]); });
  }

  [[nodiscard]] Vector signal(std::size_t step) const {
    const bool by_label = kPlain ? kForm == Form::kPlainByLabel : labels_ != nullptr;
    const Vector signal = constant_ + per_reward_ * rewards_[by_label ? labels_[step] : step];
    if (kPlain || durations_ == nullptr) return signal;
    return signal + per_duration_ * durations_[step];
  }

  Vector constant_ = Vector::Zero();
  Vector per_reward_ = Vector::Zero();
  Vector per_duration_ = Vector::Zero();
  const double* rewards_;
  const std::uint32_t* labels_;
  const double* durations_;
  std::size_t lanes_, length_;
};

/// Calls use(kernel) with the kernel that suits a weighing.
void with_kernel(const Weighing& weighing, const Tape& tape, double baseline, auto use) {
  const bool plain = !weighing.control_rewards && !tape.shape.durations;
  const bool by_label = tape.legend != nullptr;
  const auto call = [&]<int kWidth, Form kForm = Form::kGeneral>() {
    use(Kernel<kWidth, kForm>(weighing, tape, baseline));
  };
  switch (weighing.width()) {
    case 1:
      return plain && !by_label ? call.template operator()<1, Form::kPlain>() : call.template operator()<1>();
    case 2:
      if (plain && by_label) return call.template operator()<2, Form::kPlainByLabel>();
      return plain ? call.template operator()<2, Form::kPlain>() : call.template operator()<2>();
    case 4:
      return call.template operator()<4>();
    case 8:
      return call.template operator()<8>();
    case 16:
      return call.template operator()<16>();
    default:
      return call.template operator()<24>();
  }
}

}  // namespace steadygrad
