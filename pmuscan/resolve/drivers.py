from pmuscan.hardware.drivers import driver_named_by
from pmuscan.sysfs.hardware import Hardware
from pmuscan.sysfs.pmu import Pmu


def driver_of(hardware: Hardware, pmu: Pmu) -> str:
    return driver.name if (driver := driver_named_by(pmu.name)) else ""
