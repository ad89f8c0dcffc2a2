# shellcheck shell=bash
# Where jobs run: each is a command that is put before a stage's own. Empty means this machine.
# Set them here or in the environment. For Slurm, with --nj 8:
#
#   PLM_CPU_CMD="srun --cpus-per-task 8 --mem 16G"
#   PLM_GPU_CMD="srun --cpus-per-task 8 --mem 16G --gres gpu:1"
#
# To train each network on 4 GPUs of this machine:
#
#   PLM_GPU_CMD="torchrun --standalone --nproc-per-node 4 --no-python"

export PLM_CPU_CMD=${PLM_CPU_CMD:-}
export PLM_GPU_CMD=${PLM_GPU_CMD:-$PLM_CPU_CMD}  # the stages that train a network
