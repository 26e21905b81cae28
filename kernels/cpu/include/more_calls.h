// The calls that fewer kernels make.
#pragma once
