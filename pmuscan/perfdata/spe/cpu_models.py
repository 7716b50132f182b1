from pmuscan.hardware.arm import cpu_name as cpu_name
