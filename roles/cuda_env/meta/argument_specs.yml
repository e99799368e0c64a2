---
argument_specs:
  main:
    short_description: Check the driver and CUDA, and set the CUDA variables
    description:
      - Installs the build packages, makes the service account, and sets the CUDA variables for login shells.
      - The plan has checked the driver, the GPU and the toolkit by then, and gives the services the same variables.
      - Caps the GPU's clock at C(spark_gpu_clock_mhz), or lifts the cap that it has set.
      - It never installs or upgrades a driver, firmware or OFED.
    options:
      cuda_env_install_toolkit:
        description: Install C(cuda-toolkit-13-0) from the node's own apt sources where the toolkit is missing.
        type: bool
        default: false
