include "modules.pxi"
