"""Revise the length of a step by the bouts that a trial of the warm start has found.

A set does not tell one long action from many short repeats, but the plans do.
"""

from typing import NamedTuple

from usfgw_jax.alignment.warm_start.bouts import Bouts

_CHEAP_STEPS = 30_000  # of more, a trial on mere suspicion would be most of the training time
_REPEATED = 1.5  # bouts to a listed action
# Steps to a bout that are too few, and that are enough. Where actions repeat, steps that are too
# long also merge bouts, which then seem longer than they are.
_BOUT_STEPS = {False: (7, 12), True: (12, 22)}
# The same where no frames are pooled. Sets merge short bouts, but orders and times do not.
_FEW_FRAMES = {False: 9, True: 6}
_ENOUGH_FRAMES = 22


class TimeScale(NamedTuple):
    stride: int
    upsampling: int = 1  # the warm start's steps to a frame, where even one frame is too long
    blurred_stride: int = 0  # the stride that was left because all actions fitted its steps alike

    def revise(self, bouts: Bouts, listed_actions: int, guided: bool = False) -> "TimeScale":
        """The scale of the next trial: this one, if it will do.

        `guided` says that some videos have an order or times.
        """
        stride, upsampling, blurred_stride = self
        if blurred_stride == stride or upsampling > 1:
            return self
        few, enough = _BOUT_STEPS[bool(bouts.count[1] > _REPEATED * listed_actions)]
        length = float(bouts.action_steps)
        if bouts.are_blurred:
            # Weak features are blurred at any stride, so a shorter one is tried only once.
            if blurred_stride:
                return self._replace(stride=blurred_stride)
            if stride > 1 and (length < few or bouts.steps.sum() < _CHEAP_STEPS):
                return TimeScale(max(1, stride // 3), blurred_stride=stride)
        elif stride > 1 and length < few:
            return TimeScale(max(1, round(stride * length / enough)))
        elif stride == 1 and length < _FEW_FRAMES[guided]:
            return self._replace(upsampling=round(_ENOUGH_FRAMES / max(length, 5)))
        return self
