//! Writes C programs of random loop nests, free of undefined behaviour. Each nest is called with separate, equal and
//! shifted pointers, and with rows that are apart or run into each other.

use fastrand::Rng;

const NESTS: usize = 16;

const PRELUDE: &str = r#"#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
enum { SIZE = 1 << 15, MIDDLE = SIZE / 2, SIDE = 256 };
struct cell { unsigned char tag; unsigned value; double weight; };
static unsigned pool[3][SIZE], grid[SIDE][SIDE], row_pool[SIDE][SIDE], *rows[SIDE], total;
static double reals[SIZE];
static struct cell cells[SIZE];
static short picks[SIZE];
static unsigned mix(unsigned x, unsigned y) { for (int r = 0; r < 2; r++) x = (x ^ x >> 7) * 40503u + y; return x; }
static int limit(int x, int low, int high) { if (x < low) return low; return x > high ? high : x; }
static void bump(unsigned *place, unsigned by) { *place = *place * 3 + by; }
static unsigned long hash(unsigned long h, const void *data, size_t bytes) {
    for (const unsigned char *byte = data; bytes--;) h = (h ^ *byte++) * 1099511628211u;
    return h;
}
static void reset(void) {
    static unsigned state;
    for (int i = 0; i < SIZE; i++) {
        state = state * 1664525 + 1013904223;
        pool[0][i] = state >> 3, pool[1][i] = mix(state, 1), pool[2][i] = mix(state, 2) % 50, picks[i] = (state >> 9) % 61;
        reals[i] = cells[i].weight = (state >> 12) % 100 / 7.0, cells[i].tag = state >> 20, cells[i].value = state >> 5;
        grid[i / 128][i % 128 + 64] = row_pool[i / 128][i % 128 + 64] = state >> 4;
    }
}
#define ARGUMENTS unsigned *a, unsigned *b, unsigned *c, double *x, struct cell *s, short *p, unsigned **r, int n, int m, int ld
static void check(int number, unsigned long nest(ARGUMENTS)) {
    static const int calls[][5] = {{1, 0, 17, 11, 64}, {0, 0, 12, 19, 40}, {0, 3, 20, 9, 7}, {1, 0, 0, 5, 64}, {1, 0, 9, 1, 1}};
    for (int call = 0; call < 5; call++) {
        const int *with = calls[call];
        reset();
        for (int i = 0; i < SIDE; i++) rows[i] = row_pool[call == 2 ? i / 2 : i * 5 % SIDE] + SIDE / 2;
        unsigned long h = nest(pool[0] + MIDDLE, pool[with[0]] + MIDDLE + with[1], pool[2] + MIDDLE, reals + MIDDLE,
                               cells + MIDDLE, picks + MIDDLE, rows + SIDE / 2, with[2], with[3], with[4]);
        h = hash(hash(hash(h + total, pool, sizeof pool), grid, sizeof grid), row_pool, sizeof row_pool);
        printf("nest %d call %d: %lx\n", number, call, hash(hash(h, reals, sizeof reals), cells, sizeof cells));
    }
}
"#;

struct Generator {
    random: Rng,
    /// The counters in scope, as `int`s between -3 and 45.
    counters: Vec<String>,
    /// The subscripts that this nest mostly uses, as real code does.
    habit: u64,
}

pub fn program(seed: u64) -> String {
    let mut generator = Generator { random: Rng::with_seed(seed), counters: Vec::new(), habit: 0 };
    let nests: String = (0..NESTS).map(|number| generator.nest(number)).collect();
    let calls: String = (0..NESTS).map(|number| format!("    check({number}, nest{number});\n")).collect();
    format!("{PRELUDE}{nests}int main(void) {{\n{calls}}}\n")
}

impl Generator {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.random.usize(..choices.len())]
    }

    fn nest(&mut self, number: usize) -> String {
        self.habit = self.random.u64(..);
        let loops: String = (0..self.random.usize(1..3)).map(|_| self.repeat()).collect();
        let kept = self.pick(&[
            "sum",
            "sum + most + at",
            "sum + t + last",
            "i + 3 * j + 5 * k",
            "most * 7 + at + last + (long)least",
        ]);
        format!(
            "static unsigned long nest{number}(ARGUMENTS) {{\n\
             int i = -1, j = -2, k = -3, at = -1; unsigned t = 5, most = 9, last = 1; unsigned long sum = 7; double least = 9;\n\
             {loops}return {kept};\n}}\n"
        )
    }

    fn repeat(&mut self) -> String {
        let name = ["i", "j", "k"][self.counters.len()];
        let outer = self.counters.last().cloned().unwrap_or("2".into());
        let first = self.pick(&["0", "0", "0", "1", "OUTER + 4", "m / 2"]).replace("OUTER", &outer);
        let end = self
            .pick(&["n", "n", "m", "m + 2", "13", "OUTER + 9", "(n < m ? n : m)"])
            .replace("OUTER", &outer);
        let ty = self.pick(&["", "", "", "int ", "int ", "long ", "unsigned ", "size_t ", "short "]);
        let header = match self.random.u8(..8) {
            0 if !ty.starts_with(['u', 's']) => {
                format!("{ty}{name} = {end} - 1; {name} >= {first}; {name}--")
            }
            1 => format!("{ty}{name} = {end}; {name} > {first}; --{name}"),
            2 => format!("{ty}{name} = {first}; {name} < {end}; {name} += {}", self.pick(&["2", "3", "m"])),
            3 => format!("{ty}{name} = {first}; {name} + 1 <= {end}; {name} = {name} + 1"),
            _ => format!("{ty}{name} = {first}; {name} < {end}; {name}++"),
        };
        self.counters.push(if ty.starts_with(['u', 's', 'l']) {
            format!("(int){name}")
        } else {
            name.into()
        });
        let body: String =
            (0..[1, 1, 1, 2, 2, 3][self.random.usize(..6)]).map(|_| self.statement()).collect();
        self.counters.pop();
        match header.split("; ").collect::<Vec<_>>()[..] {
            [init, test, step] if !body.contains("continue") && self.random.u8(..6) == 0 => {
                format!("{{ {init};\nwhile ({test}) {{\n{body}{step};\n}} }}\n")
            }
            _ => format!("for ({header}) {{\n{body}}}\n"),
        }
    }

    fn statement(&mut self) -> String {
        if self.counters.len() < 3 && self.random.usize(..4 + 2 * self.counters.len()) < 3 {
            return self.repeat();
        }
        let (place, value, counter) = (self.place(), self.value(2), self.counter());
        match self.random.u8(..32) {
            0..=3 => format!("if ({}) {{\n{}}}\n", self.test(), self.statement()),
            4 => format!("if ({}) {{\n{}}} else {{\n{}}}\n", self.test(), self.statement(), self.statement()),
            5 => format!("if ({}) {};\n", self.test(), self.pick(&["continue", "continue", "break"])),
            6..=7 => format!("t = {value};\n{place} = t * t + 1;\n"),
            8 => format!("{place} = t;\nt = {value};\n"),
            9..=10 => format!(
                "{} {value};\n",
                self.pick(&["sum +=", "sum ^=", "total -=", "sum = sum + 1 +", "sum = sum * 3 +"])
            ),
            11 => format!(
                "t = {value} % 64;\nif (t {} most) {{ most = t; at = {counter}; }}\n",
                self.pick(&[">", ">", ">=", "<"])
            ),
            12 => format!("if ({}) last = {value};\n", self.test()),
            13 => format!("least = least < x[{0}] ? least : x[{0}];\n", self.subscript()),
            14..=15 => format!(
                "x[{}] = sqrt(fabs(x[{}])) * 0.3 + {value} % 9 / 3.0f;\n",
                self.subscript(),
                self.subscript()
            ),
            16 => format!("bump(&{place}, {value});\n"),
            17 => format!("c[{value} % 13] += {counter};\n"),
            18 => format!(
                "{{ unsigned *q = &{place}, own[3] = {{{value}, 2}}; *q = own[({counter} + 3) % 3]; }}\n"
            ),
            19 => format!(
                "{{ unsigned *q = a + {}; for (int e = 0; e < 3; e++) *q++ = {value}; }}\n",
                self.subscript()
            ),
            20 => format!(
                "switch ({counter} % 3) {{ case 0: {place} = 1; case 1: {place} += {value}; break; default: ; }}\n"
            ),
            _ => format!("{place} {} {value};\n", self.pick(&["=", "=", "=", "+=", "^=", "*="])),
        }
    }

    fn counter(&mut self) -> String {
        self.counters[self.random.usize(..self.counters.len())].clone()
    }

    fn test(&mut self) -> String {
        let (counter, other) = (self.counter(), self.counter());
        match self.random.u8(..6) {
            0 => format!("{counter} % 3 != 1"),
            1 => format!("{counter} > 2 && {other} + 1 < m"),
            2 => format!("{counter} == {other} || {counter} < 4"),
            3 => format!("{counter} >= n / 2"),
            _ => format!("{} % 4", self.value(0)),
        }
    }

    fn shift(&mut self) -> &'static str {
        if self.random.u8(..5) > 0 { "" } else { self.pick(&[" + 1", " - 1", " + 2", " + m", " - n"]) }
    }

    fn subscript(&mut self) -> String {
        let form = if self.random.u8(..5) > 0 { self.habit % 7 } else { self.random.u64(..14) };
        let (outer, inner) = (self.counters[0].clone(), self.counters[self.counters.len() - 1].clone());
        let (first, second) = (self.shift(), self.shift());
        match form {
            0 | 1 => format!("({outer}{first}) * ld + {inner}{second}"),
            2 => format!("{outer} * 32 + {inner}{second}"),
            3 => format!("{outer}{first}"),
            4 => format!("{inner}{first}"),
            5 => format!("({inner}{first}) * (ld + 2) + m - 1 - {outer}"),
            6 => format!("2 * {outer}{first}"),
            7 => format!("{outer} + {inner}"),
            8 => format!("p[{inner}{first}]"),
            9 => format!("limit({inner} - 3{first}, 0, m)"),
            10 => format!("({outer}{first}) {}", self.pick(&["/ 2", "% 7", "& 11", ">> 1", "% (m + 1)"])),
            11 => format!("(unsigned char)({outer} * 9 - 20)"),
            12 => format!("(size_t)({outer} + 3) * ld + (unsigned)({inner} + 3)"),
            _ => format!("n - {}", self.counter()),
        }
    }

    fn place(&mut self) -> String {
        let [row, column] = [0, self.counters.len() - 1]
            .map(|level| format!("{}{}", self.counters[level].clone(), self.shift()));
        let [row, column] = if self.random.u8(..6) > 0 { [row, column] } else { [column, row] };
        match self.random.u8(..10) {
            0 => format!("grid[100 + {row}][100 + {column}]"),
            1 => format!("r[{row}][{column}]"),
            2 => format!("s[{}].value", self.subscript()),
            _ => format!("{}[{}]", self.pick(&["a", "a", "b", "b", "c"]), self.subscript()),
        }
    }

    /// An `unsigned`, or something narrower.
    fn value(&mut self, depth: u8) -> String {
        match self.random.u8(..if depth == 0 { 6 } else { 12 }) {
            0 => format!("(unsigned){}", self.counter()),
            1 => format!("(unsigned)s[{}].tag", self.subscript()),
            2..=5 => self.place(),
            6 => format!("mix({}, {})", self.value(depth - 1), self.value(depth - 1)),
            7 => format!("({} ? {} : {})", self.test(), self.value(depth - 1), self.value(depth - 1)),
            8 => format!("(unsigned)(signed char)({} >> 3)", self.value(depth - 1)),
            _ => format!(
                "({} {} {})",
                self.value(depth - 1),
                self.pick(&["+", "-", "*", "^", "|"]),
                self.value(depth - 1)
            ),
        }
    }
}
