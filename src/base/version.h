#pragma once

#define FLAMEWELL_VERSION "0.1.0"
