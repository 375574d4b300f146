"""All the device models, in the order in which they are tried."""

from collections.abc import Set

from wgslock.simulator.models import accuracy, conversions, formulas, intermediates, runtime_faults, special_values
from wgslock.simulator.models.model import DeviceModel

ModelClass = type[DeviceModel]
# Of two that explain a difference, the more specific comes first.
SHIPPING: tuple[ModelClass, ...] = (
    runtime_faults.StaleVariable,
    runtime_faults.UnsignedRemainder,
    special_values.FastMath,
    conversions.TruncatedF16,
    conversions.DroppedF16,
    conversions.TextureFiltering,
    conversions.NormalizedIntegers,
    special_values.FlushedSubnormals,
    special_values.SignedZeros,
    accuracy.Approximation,
    accuracy.OppositeApproximation,
    formulas.DefiningFormulas,
    intermediates.FusedMultiplyAdd,
    intermediates.Reassociation,
    intermediates.ExactIntermediates,
    intermediates.MixedRoundings,
    intermediates.OppositeMixedRoundings,
)
# These err one way throughout, which would overstate the error of a long sum, so they judge exact outputs only.
# They are tried last, and each only in a run that one of the models beside it would alter.
_ROUNDED_RESULTS = {intermediates.ExactIntermediates, conversions.NormalizedIntegers}
FOR_EXACT_OUTPUTS: dict[ModelClass, Set[ModelClass]] = {
    accuracy.BiasedApproximation: {accuracy.Approximation},
    accuracy.OppositeBiasedApproximation: {accuracy.Approximation},
    intermediates.Rewriting: _ROUNDED_RESULTS,
    intermediates.OppositeRewriting: _ROUNDED_RESULTS,
}
WORST_CASE: tuple[ModelClass, ...] = (accuracy.WorstCase, accuracy.OppositeWorstCase)
