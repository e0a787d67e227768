// Two plug-ins, loaded and unloaded in turn at the same address.
// build: gcc -O2 -fomit-frame-pointer -shared -fPIC -DPLUGIN=first_plugin -DPAD=16 -DSECONDS=0.075 -o first.so $SRC
// build: gcc -O2 -fomit-frame-pointer -shared -fPIC -DPLUGIN=second_plugin -DPAD=400 -DSECONDS=0.025 -o second.so $SRC
// build: gcc -O2 -fomit-frame-pointer -o $OUT $SRC
// cpu: 1.5
// expect: 70..78 _start;...;main;use;entry;first_plugin
// expect: 21..29 _start;...;main;use;entry;second_plugin
#include "burn.h"
#include <dlfcn.h>

#ifdef PLUGIN
FRAME static void PLUGIN(void)
{
	volatile char pad[PAD];
	pad[0] = 0;
	BURN(SECONDS);
}
FRAME void entry(void)
{
	PLUGIN();
}
#else
FRAME void use(const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	((void (*)(void))dlsym(library, "entry"))();
	dlclose(library);
}

FRAME int main(void)
{
	for (int i = 0; i < 15; i++)
		use("./first.so"), use("./second.so");
}
#endif
