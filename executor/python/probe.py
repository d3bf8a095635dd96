"""Says where this interpreter's own files are. It must run on any Python 3."""

import json
import os
import platform
import sys
import sysconfig

stdlib = os.path.dirname(os.__file__)
library = os.path.join(os.path.dirname(stdlib), sysconfig.get_config_var("INSTSONAME") or "")
print(
    json.dumps(
        {
            "name": sys.implementation.name + "-" + platform.python_version(),
            "supported": sys.implementation.name == "cpython" and sys.version_info >= (3, 10),
            "executable": os.path.realpath(sys.executable),
            "stdlib": os.path.realpath(stdlib),
            "modules": sorted(getattr(sys, "stdlib_module_names", ())),
            "library": os.path.realpath(library) if library.find(".so") > 0 and os.path.isfile(library) else "",
        }
    )
)
