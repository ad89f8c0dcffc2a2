# shellcheck shell=bash
# Where jobs run. Set these here or in the environment; empty means this machine. See docs/clusters.md.
#
# For Slurm, give sbatch's long options. Features, counting, decoding and rescoring become job arrays,
# and training runs under torchrun, with one process for each GPU:
#
#   PLM_SLURM="--partition=cpu --cpus-per-task=8 --mem=16G --time=4:00:00"
#   PLM_SLURM_GPU="--partition=gpu --gpus-per-node=4"

export PLM_SLURM=${PLM_SLURM:-}
export PLM_SLURM_GPU=${PLM_SLURM_GPU:-}              # added for the jobs that train a network
export PLM_SLURM_PROCESSES=${PLM_SLURM_PROCESSES:-}  # of torchrun on a node, if not one for each GPU

# Or give a command to put before a whole stage's own. With --nj 8:
#
#   PLM_CPU_CMD="srun --cpus-per-task 8 --mem 16G"
#   PLM_GPU_CMD="srun --cpus-per-task 8 --mem 16G --gres gpu:1"
#
# To train each network on 4 GPUs of this machine:
#
#   PLM_GPU_CMD="torchrun --standalone --nproc-per-node 4 --no-python"

export PLM_CPU_CMD=${PLM_CPU_CMD:-}
export PLM_GPU_CMD=${PLM_GPU_CMD:-$PLM_CPU_CMD}  # the stages that train a network
