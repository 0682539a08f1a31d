#include "daemon/top/screen.h"

#include "base/macros.h"

#include <curses.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

enum { ESCAPE = 27, ESCAPE_DELAY_MS = 50, SHOWN_WARNINGS = 3 };

struct top_screen {
    SCREEN *terminal;
    struct top_view *view;
    unsigned types;
    bool paused;
    bool stale;
    size_t cursor;           /* a row of the table */
    size_t first_row;        /* the one at the top of the screen */
    struct top_frame chosen; /* once the user has moved the cursor, it stays on this method as the rows change */
};

struct top_screen *top_screen_open(struct top_view *view, unsigned types) {
    struct top_screen *screen = calloc(1, sizeof *screen);
    if (screen == NULL || (screen->terminal = newterm(NULL, stdout, stdin)) == NULL) {
        free(screen);
        return NULL;
    }
    screen->view = view;
    screen->types = types;
    screen->stale = true;
    cbreak();
    noecho();
    nodelay(stdscr, TRUE);
    keypad(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    return screen;
}

void top_screen_close(struct top_screen *screen) {
    endwin();
    delscreen(screen->terminal);
    free(screen);
}

void top_screen_leave(struct top_screen *screen) {
    endwin();
    screen->stale = true;
}

/* Cut at the screen's edge, never wrapped. What the locale cannot show becomes '?'. */
static void draw_line(int y, const char *text, attr_t attributes) {
    attrset(attributes);
    mvhline(y, 0, ' ' | attributes, COLS);
    for (int x = 0; *text != '\0';) {
        wchar_t character = 0;
        mbstate_t state = {0};
        size_t length = mbrtowc(&character, text, strlen(text), &state);
        bool decoded = length <= MB_CUR_MAX;
        text += decoded ? length : 1;
        if (!decoded || wcwidth(character) < 0)
            character = L'?';
        x += wcwidth(character);
        if (x > COLS)
            break;
        addnwstr(&character, 1);
    }
}

/* Returns the number of lines drawn. */
static int draw_heading(const struct top_view *view) {
    int y = 0;
    draw_line(y++, top_view_title(view).text, A_BOLD);
    struct profile_warnings warnings;
    warnings.count = 0;
    if (view->merged != NULL)
        profile_get_warnings(view->merged, &warnings);
    for (size_t i = 0; i < MIN(warnings.count, SHOWN_WARNINGS); i++)
        draw_line(y++, warnings.text[i], A_DIM);
    draw_line(++y, top_view_columns(view, (size_t)COLS).text, A_BOLD | A_UNDERLINE);
    return y + 1;
}

static void draw_keys(const struct top_screen *screen) {
    static const char *const ORDERS[] = {
        [METHODS_BY_SELF] = "self", [METHODS_BY_TOTAL] = "total", [METHODS_BY_NAME] = "name"};
    const struct top_view *view = screen->view;
    char keys[160];
    snprintf(keys, sizeof keys, " t type  s sort:%s  Enter callers  %s  n count  p %s  q quit", ORDERS[view->order],
             view->callee.name[0] == '\0' ? "m my code" : "Esc back", screen->paused ? "PAUSED" : "pause");
    draw_line(LINES - 1, keys, A_REVERSE);
}

static void draw(struct top_screen *screen) {
    const struct top_view *view = screen->view;
    erase();
    int y = draw_heading(view);
    size_t room = (size_t)MAX(LINES - 1 - y, 1);
    screen->first_row = CLAMP(screen->first_row, screen->cursor + 1 - MIN(screen->cursor + 1, room), screen->cursor);
    for (size_t row = screen->first_row; row < MIN(view->table.count, screen->first_row + room); row++)
        draw_line(y++, top_view_row(view, row, (size_t)COLS).text, row == screen->cursor ? A_REVERSE : A_NORMAL);
    draw_keys(screen);
    redrawwin(stdscr); /* a message on standard error may have been written over it */
    refresh();
}

static void move_cursor(struct top_screen *screen, long rows) {
    const struct method_table *table = &screen->view->table;
    if (table->count == 0)
        return;
    screen->cursor = (size_t)CLAMP((long)screen->cursor + rows, 0, (long)table->count - 1);
    top_frame_set(&screen->chosen, &table->rows[screen->cursor]);
}

static int rebuild(struct top_screen *screen, struct error *err) {
    int result = top_view_rebuild(screen->view, err);
    const struct method_table *table = &screen->view->table;
    screen->cursor = 0;
    for (size_t row = 0; row < table->count; row++)
        if (top_frame_is(&screen->chosen, table->rows[row].name, table->rows[row].module))
            screen->cursor = row;
    return result;
}

/* The first type from `first` on that is offered. */
static void choose_type(struct top_screen *screen, unsigned first) {
    struct top_view *view = screen->view;
    do
        view->type = first++ % PROFILE_TYPE_COUNT;
    while (!(screen->types & PROFILE_BIT(view->type)));
    view->callee.name[0] = '\0';
    screen->paused = false;
}

/* Returns whether the key changed what the table lists. */
static bool change_view(struct top_screen *screen, int key) {
    struct top_view *view = screen->view;
    bool enters = key == '\n' || key == KEY_ENTER || key == KEY_RIGHT || key == 'c';
    if (key == 't' || key == '\t')
        choose_type(screen, view->type + 1);
    else if (key >= '1' && key < '1' + PROFILE_TYPE_COUNT)
        choose_type(screen, key - '1');
    else if (key == 's')
        view->order = view->order == METHODS_BY_NAME ? METHODS_BY_SELF : view->order + 1;
    else if (key == 'm')
        view->own_code = !view->own_code;
    else if (key == 'n')
        view->by_count = !view->by_count;
    else if (enters && view->table.count > 0)
        top_frame_set(&view->callee, &view->table.rows[screen->cursor]);
    else if (key == ESCAPE || key == KEY_LEFT || key == KEY_BACKSPACE)
        view->callee.name[0] = '\0';
    else
        return false;
    return true;
}

static int obey_key(struct top_screen *screen, int key, struct error *err) {
    if (change_view(screen, key)) {
        screen->chosen.name[0] = '\0';
        return rebuild(screen, err);
    }
    if (key == KEY_DOWN || key == KEY_UP)
        move_cursor(screen, key == KEY_DOWN ? 1 : -1);
    else if (key == KEY_NPAGE || key == KEY_PPAGE)
        move_cursor(screen, key == KEY_NPAGE ? LINES / 2 : -LINES / 2);
    else if (key == 'p' || key == ' ')
        screen->paused = !screen->paused;
    return key == 'q';
}

int top_screen_update(struct top_screen *screen, struct top_windows *arrived, struct error *err) {
    int result = 0;
    for (int key = getch(); key != ERR; key = getch()) {
        screen->stale = true;
        if ((result = obey_key(screen, key, err)) != 0)
            break;
    }
    if (result == 0 && arrived->count > 0 && !screen->paused) {
        for (size_t i = 0; i < arrived->count; i++)
            top_windows_add(&screen->view->windows, arrived->items[i]);
        arrived->count = 0;
        screen->stale = true;
        result = rebuild(screen, err);
    }
    top_windows_clear(arrived);
    if (screen->stale)
        draw(screen);
    screen->stale = false;
    return result;
}
