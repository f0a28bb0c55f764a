// A software model of the ILU0-BiCGStab kernel for the Alveo U280. One work item does a whole run.
//
// It has the card's arguments, reads only the packed buffers, and rounds as the card does: no fused
// multiply-add, and sums in trees of eight. What would hang the card is reported as an abort at once.
// The card keeps its working vector on chip. The model has only the buffers, so it is like a build
// that writes each sweep's result to LRES and URES, and its query says so.

#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#pragma OPENCL FP_CONTRACT OFF
#pragma clang diagnostic ignored "-Wpsabi" // PoCL would print a warning for each use of double8

// A copy of this file with one of these defined first models another build, or a faulty card.
#ifndef MAX_COLUMNS
#define MAX_COLUMNS 8192
#endif
#ifndef ROW_CAPACITY // the entries that a row really has room for, whatever the query says
#define ROW_CAPACITY MAX_ROW_ENTRIES
#endif
#ifndef QUERY_SIGNATURE
#define QUERY_SIGNATURE 0x414442
#endif
#ifndef RUN_SIGNATURE
#define RUN_SIGNATURE 0x414442
#endif
#ifndef WARNINGS // status bits that every run sets
#define WARNINGS 0
#endif

#define MAX_UNKNOWNS 163840
#define MAX_ROWS 2048
#define MAX_COLOURS 256
#define MAX_ROW_ENTRIES 121
#define MAX_COLOUR_ENTRIES 32768
#define MAX_ENTRIES 2097152

enum { ABORTED = 1, NO_RESULTS = 2 };
enum { ROW_TOO_LONG = 1 };
enum { RESIDUAL_UPDATE = 11, FINISHED = 12 };

typedef global double *Vector;

// A matrix from some colour on.
typedef struct {
    global const uint *table; // rows with entries, rows, columns, entries
    global const uint *gather;
    global const double *values;
    global const ushort *columns;
    global const uchar *steps;
} Stream;

typedef struct {
    uint unknowns, lines, colours;
    Stream a, l, u;
    global const double *inverses;
    Vector lres, ures;
    ulong errors;
    ulong cycles; // one for each line that is read or written, which says nothing about a card's speed
} Core;

uint up(uint n, uint multiple) { return (n + multiple - 1) / multiple * multiple; }

// Addresses in the setup count lines of 64 bytes.
Stream stream_at(global const ulong *b0, global const ulong *b1, uint word) {
    Stream m = {
        (global const uint *)(b0 + 8 * b0[word]),
        (global const uint *)(b1 + 8 * b0[word + 1]),
        (global const double *)(b0 + 8 * b0[word + 2]),
        (global const ushort *)(b1 + 8 * b0[word + 3]),
        (global const uchar *)(b1 + 8 * b0[word + 4]),
    };
    return m;
}

void next_colour(Core *core, Stream *m) {
    uint columns = m->table[2], entries = m->table[3];
    core->cycles += 1 + up(columns, 16) / 16 + entries / 8;
    m->gather += up(columns, 16);
    m->values += entries;
    m->columns += entries;
    m->steps += up(entries, 64);
    m->table += 4;
}

// Whether the card gets through this matrix. A row that is too long is the one fault it flags.
bool fits(Core *core, Stream m, bool needs_every_row, bool is_forward) {
    uint all_rows = 0, all_entries = 0, previous_rows = 0;
    for (uint colour = 0; colour < core->colours; colour++, next_colour(core, &m)) {
        uint rows = m.table[1], columns = m.table[2], entries = m.table[3];
        if (rows < 3 || rows % 3 != 0 || rows > MAX_ROWS - 4) return false;
        if (columns > MAX_COLUMNS || (is_forward && columns < previous_rows)) return false;
        if (entries > MAX_COLOUR_ENTRIES || entries % 32 != 0) return false;
        for (uint k = 0; k < columns; k++)
            if (m.gather[k] >= core->unknowns) return false;
        uint row = 0, length = 0; // rows count from 1 here
        for (uint e = 0; e < entries; e++) {
            row += m.steps[e];
            length = m.steps[e] ? 1 : length + 1;
            if (row == 0 || row > rows || m.columns[e] >= columns) return false;
            if (needs_every_row && m.steps[e] > 1) return false;
            if (length > ROW_CAPACITY) core->errors |= ROW_TOO_LONG;
        }
        if (needs_every_row && row != rows) return false;
        all_rows += previous_rows = rows;
        all_entries += entries;
    }
    return all_rows == core->unknowns && all_entries <= MAX_ENTRIES;
}

double tree(double8 terms) {
    double4 fours = terms.even + terms.odd;
    double2 twos = fours.even + fours.odd;
    return twos.x + twos.y;
}

// What a colour sees of the working vector. Unknowns from `first_done` to `end_done` have their new
// values; the others are stale. The last `forwarded` of the gather list are ignored, and the new
// values after `end_done` stand in for them.
typedef struct {
    Vector stale, done;
    uint first_done, end_done, forwarded;
} Window;

double look_up(const Stream *m, const Window *w, uint position) {
    uint fetched = m->table[2] - w->forwarded;
    if (position >= fetched) return w->done[w->end_done + position - fetched];
    uint unknown = m->gather[position];
    return (unknown >= w->first_done && unknown < w->end_done ? w->done : w->stale)[unknown];
}

// The next entry of a colour, and the rows passed since the last that had entries.
typedef struct {
    uint entry, passed;
} Cursor;

double next_row_sum(const Stream *m, const Window *w, Cursor *at) {
    uint entries = m->table[3], e = at->entry;
    if (e == entries || m->steps[e] != ++at->passed) return 0.0;
    double sum = 0.0;
    do {
        // The row's share of one line of values.
        double terms[8] = {0.0};
        do {
            terms[e % 8] = m->values[e] * look_up(m, w, m->columns[e]);
        } while (++e % 8 != 0 && m->steps[e] == 0);
        sum += tree(vload8(0, terms));
    } while (e < entries && m->steps[e] == 0);
    at->entry = e;
    at->passed = 0;
    return sum;
}

void product(Core *core, Vector x, Vector out) {
    Stream m = core->a;
    Window w = {x, x, 0, 0, 0};
    uint row = 0;
    for (uint colour = 0; colour < core->colours; colour++, next_colour(core, &m)) {
        Cursor at = {0, 0};
        for (uint end = row + m.table[1]; row < end; row++) out[row] = next_row_sum(&m, &w, &at);
    }
    for (; row < 8 * core->lines; row++) out[row] = 0.0;
}

// Leaves its result in URES.
void precondition(Core *core, Vector r) {
    Stream m = core->l;
    Window w = {r, core->lres, 0, 0, 0};
    uint row = 0;
    for (uint colour = 0; colour < core->colours; colour++, next_colour(core, &m)) {
        Cursor at = {0, 0};
        for (uint end = row + m.table[1]; row < end; row++) core->lres[row] = r[row] - next_row_sum(&m, &w, &at);
        w.forwarded = m.table[1];
        w.end_done = row - w.forwarded;
    }

    m = core->u;
    Window back = {core->lres, core->ures, row, row, 0};
    global const double *inverses = core->inverses;
    for (uint colour = 0; colour < core->colours; colour++, next_colour(core, &m)) {
        Cursor at = {0, 0};
        uint rows = m.table[1];
        for (uint first = 0; first < rows; first += 3, row -= 3) {
            double d[3];
            for (uint k = 0; k < 3; k++) d[k] = core->lres[row - 1 - k] - next_row_sum(&m, &back, &at);
            for (uint k = 0; k < 3; k++) {
                global const double *inverse = inverses + 4 * (first + k);
                core->ures[row - 1 - k] = inverse[0] * d[2] + inverse[1] * d[1] + inverse[2] * d[0];
            }
        }
        inverses += up(4 * rows, 8);
        back.first_done = row;
    }
    for (row = core->unknowns; row < 8 * core->lines; row++) core->ures[row] = 0.0;
}

// Like the next one it runs over whole lines, so a vector's tail counts.
double inner(Core *core, Vector a, Vector b) {
    double sum = 0.0;
    for (uint line = 0; line < core->lines; line++) sum += tree(vload8(line, a) * vload8(line, b));
    core->cycles += core->lines;
    return sum;
}

// out = y + a x.
void axpy(Core *core, Vector out, Vector y, double a, Vector x) {
    for (uint line = 0; line < core->lines; line++) vstore8(vload8(line, y) + a * vload8(line, x), line, out);
    core->cycles += core->lines;
}

// The ring of samples after the status line.
typedef struct {
    global ulong *lines;
    uint length, period, count;
} Ring;

void write_sample(Ring *ring, const Core *core, ulong phase, ulong h, const double *norms) {
    ulong number = ring->count++;
    ulong4 head = (ulong4)(core->errors, 0, phase << 48, (number & 0xffff) << 16 | h << 32);
    vstore8((ulong8)(head, as_ulong4(vload4(0, norms))), 1 + number % ring->length, ring->lines);
}

void write_status(global ulong *debug, ulong status, ulong cycles) {
    vstore8((ulong8)(status | WARNINGS, cycles & 0xffffffff, 0, 0, 0, 0, 0, (ulong)RUN_SIGNATURE << 40), 0, debug);
}

void answer_query(global ulong *debug) {
    debug[0] = MAX_UNKNOWNS | (ulong)MAX_ROWS << 32;
    debug[1] = MAX_COLUMNS | (ulong)MAX_COLOURS << 32;
    debug[2] = MAX_ROW_ENTRIES | (ulong)MAX_ENTRIES << 16;
    debug[3] = debug[4] = 0;
    debug[5] = 50 | 25 << 16;
    debug[6] = 1 | 2 | 512UL << 16 | 4UL << 32 | 14UL << 40 | 12UL << 48 | 8UL << 56;
    debug[7] = 5 | 3 << 4 | (ulong)QUERY_SIGNATURE << 40;
}

// The write ports are the same buffers as the last three read ports.
kernel void bicgstab_2r_3r3w_rtl_v1(ulong abort_word, ulong control, ulong precision_bits,
                                    global const ulong *b0, global const ulong *b1,
                                    global double *b2, global double *b3, global double *b4,
                                    global double *b2_out, global double *b3_out, global double *b4_out,
                                    global ulong *debug) {
    if (control >> 48 & 1) {
        answer_query(debug);
        return;
    }
    uint abort_cycles = (uint)abort_word, max_iterations = control & 0xffff;
    uint period = control >> 16 & 0xffff, samples = control >> 32 & 0xffff;
    Ring ring = {debug, samples ? samples : 511, period ? period : 1024, 0};
    bool is_absolute = b0[1] >> 33 & 1;

    Core core = {(uint)b0[0], up((uint)b0[0], 8) / 8, (uint)b0[1]};
    core.a = stream_at(b0, b1, 10);
    core.l = stream_at(b0, b1, 18);
    core.u = stream_at(b0, b1, 24);
    core.inverses = (global const double *)(b0 + 8 * b0[23]);
    Vector b = b2 + 8 * b0[2], guess = b3 + 8 * b0[4];
    Vector r1 = b2_out + 8 * b0[2], r2 = b3_out + 8 * b0[3], x1 = b3_out + 8 * b0[4], x2 = b2_out + 8 * b0[5];
    Vector p1 = b3_out + 8 * b0[6], p2 = b3_out + 8 * b0[7], rt = b3_out + 8 * b0[15];
    Vector t = b4_out + 8 * b0[29], v = b4_out + 8 * b0[30];
    core.lres = v + 8 * core.lines;
    core.ures = v + 16 * core.lines;

    if (core.unknowns < 9 || core.unknowns > MAX_UNKNOWNS || core.colours > MAX_COLOURS - 4
        || !fits(&core, core.a, true, false) || !fits(&core, core.l, false, true)
        || !fits(&core, core.u, false, false)) {
        write_status(debug, ABORTED, abort_cycles);
        return;
    }

    product(&core, guess, v);
    axpy(&core, rt, b, -1.0, v);
    double rho = inner(&core, rt, rt), alpha = 0.0, omega = 0.0, precision = as_double(precision_bits);
    double norms[4] = {sqrt(rho), 0.0, 0.0, 0.0};
    if (!(norms[0] > (is_absolute ? precision : 1e-30))) {
        write_sample(&ring, &core, FINISHED, 0xffff, norms);
        write_status(debug, NO_RESULTS, core.cycles);
        return;
    }
    double limit = is_absolute ? precision : precision * norms[0];
    Vector p = rt;
    for (uint h = 0;; h = (h + 1) & 0xffff) {
        bool is_first_half = h % 2 == 0;
        if (is_first_half) {
            precondition(&core, p);
            product(&core, core.ures, v);
            alpha = rho / inner(&core, rt, v);
            axpy(&core, x2, x1, alpha, core.ures);
            axpy(&core, r2, p == rt ? rt : r1, -alpha, v);
        } else {
            precondition(&core, r2);
            product(&core, core.ures, t);
            omega = inner(&core, t, r2) / inner(&core, t, t);
            axpy(&core, x1, x2, omega, core.ures);
            axpy(&core, r1, r2, -omega, t);
        }
        Vector r = is_first_half ? r2 : r1;
        double norm = norms[1 + h % 3] = sqrt(inner(&core, r, r));
        if (abort_cycles != 0 && core.cycles > abort_cycles) {
            write_status(debug, ABORTED, abort_cycles);
            return;
        }
        while (ring.count < core.cycles / ring.period) write_sample(&ring, &core, RESIDUAL_UPDATE, h, norms);
        // A NaN passes for convergence, as on the card.
        if (!(norm > limit) || (is_first_half && h / 2 == max_iterations)) {
            write_sample(&ring, &core, FINISHED, h, norms);
            write_status(debug, 0, core.cycles);
            return;
        }
        if (!is_first_half) {
            double next_rho = inner(&core, rt, r1), beta = (next_rho / rho) * (alpha / omega);
            Vector next_p = p == p2 ? p1 : p2;
            axpy(&core, next_p, p, -omega, v);
            axpy(&core, next_p, r1, beta, next_p);
            rho = next_rho;
            p = next_p;
        }
    }
}
