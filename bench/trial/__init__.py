"""The stages of gpu_trial.sh."""
