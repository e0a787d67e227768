#include "cli/top_screen.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/io.h"
#include "base/text.h"
#include "cli/table.h"

/* The alternate screen, no cursor and no wrapping: the terminal knows how wide a character is. */
#define ENTER "\033[?1049h\033[?25l\033[?7l"
#define LEAVE "\033[?7h\033[?25h\033[?1049l"
#define HOME "\033[H"
#define CLEAR_LINE "\033[2K"
#define DEFAULT_LINES 24

bool screen_is_possible(void)
{
	return isatty(STDOUT_FILENO) && !text_equal(getenv("TERM") ?: "", "dumb");
}

static void enter(struct screen *screen)
{
	struct termios keys;

	screen->has_keys = tcgetattr(STDIN_FILENO, &screen->before) == 0;
	keys = screen->before;
	keys.c_lflag &= ~(ICANON | ECHO);
	keys.c_cc[VMIN] = 1;
	if (screen->has_keys)
		(void)tcsetattr(STDIN_FILENO, TCSANOW, &keys);
	(void)io_write_all(STDOUT_FILENO, ENTER, strlen(ENTER));
}

static void leave(const struct screen *screen)
{
	(void)io_write_all(STDOUT_FILENO, LEAVE, strlen(LEAVE));
	if (screen->has_keys)
		(void)tcsetattr(STDIN_FILENO, TCSAFLUSH, &screen->before);
}

int screen_open(struct screen *screen, struct error *err)
{
	static const int handled[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGWINCH, SIGTSTP};
	sigset_t signals;

	(void)sigemptyset(&signals);
	for (size_t i = 0; i < COUNT_OF(handled); i++)
		(void)sigaddset(&signals, handled[i]);
	screen->signals = signalfd(-1, &signals, SFD_CLOEXEC);
	if (screen->signals < 0)
		return error_set(err, system_error(), "cannot wait for signals: %m");
	(void)sigprocmask(SIG_BLOCK, &signals, NULL);
	screen->is_open = true;
	enter(screen);
	return 0;
}

void screen_close(struct screen *screen)
{
	if (!TAKE(screen->is_open, false))
		return;
	leave(screen);
	closep(&screen->signals);
}

size_t screen_lines(void)
{
	struct winsize size = {0};

	(void)ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	return MAX(size.ws_row ?: DEFAULT_LINES, 2) - 1;
}

int screen_draw(const char *text, struct error *err)
{
	AUTO(buffer_release) struct buffer out = {0};

	buffer_puts(&out, HOME);
	for (size_t lines = screen_lines(); lines; lines--) {
		size_t length = strcspn(text, "\n");

		buffer_printf(&out, CLEAR_LINE "%.*s\r\n", (int)length, text);
		text += length + (text[length] == '\n');
	}
	buffer_puts(&out, CLEAR_LINE "q quits");
	return output_write(&out, NULL, err);
}

static enum screen_event take_signal(struct screen *screen)
{
	struct signalfd_siginfo taken;

	if (io_read_exactly(screen->signals, &taken, sizeof(taken)) < 0)
		return SCREEN_QUIT;
	if (taken.ssi_signo != SIGTSTP)
		return taken.ssi_signo == SIGWINCH ? SCREEN_REDRAW : SCREEN_QUIT;
	leave(screen);
	(void)raise(SIGSTOP);
	enter(screen);
	return SCREEN_REDRAW;
}

enum screen_event screen_wait(struct screen *screen, int64_t until)
{
	struct pollfd sources[] = {{screen->signals, POLLIN, 0},
	                           {screen->has_keys ? STDIN_FILENO : -1, POLLIN, 0}};

	for (int64_t left; (left = until - monotonic_now()) > 0;) {
		char key;

		if (poll(sources, COUNT_OF(sources), (int)(left / NS_PER_MS) + 1) <= 0)
			continue;
		if (sources[0].revents)
			return take_signal(screen);
		if (read(STDIN_FILENO, &key, 1) != 1 || key == 'q' || key == 'Q')
			return SCREEN_QUIT;
	}
	return SCREEN_TIME_UP;
}
