"""A fitted landmark model: a kernel machine whose vectors are the landmarks."""

from dataclasses import dataclass

from widemargin.models import multiclass
from widemargin.models.kernel_model import KernelModel
from widemargin.native.arrays import Floats


@dataclass(frozen=True)
class LandmarkModel(KernelModel):
    """With `is_logistic`, one score is log odds, and several give probabilities by softmax."""

    is_logistic: bool = False

    @property
    def has_probabilities(self) -> bool:
        return self.is_logistic or super().has_probabilities

    def _probabilities(self, scores: Floats) -> Floats:
        if self.calibration is not None:
            return super()._probabilities(scores)
        if not self.is_logistic:
            raise ValueError("This model has no probabilities; fit it with loss='logistic'.")
        if self.task == "binary":
            return multiclass.logistic(scores * [-1, 1])
        return multiclass.softmax(scores)
