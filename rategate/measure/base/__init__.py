"""The jobs that `roll --base` adds on both sides: to settle a pair, or to reach a margin's look."""
