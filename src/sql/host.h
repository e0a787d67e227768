/*
 * Comes first in every file of the extension that calls SQLite, and sends those calls to the copy
 * that loaded it. A second copy in one process would drop the first one's locks on closing a file.
 */
#pragma once

#include <sqlite3ext.h>

SQLITE_EXTENSION_INIT3
