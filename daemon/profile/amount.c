#include "daemon/profile/amount.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"

static int64_t rounded(double amount) {
    return llround(fmax(-9e18, fmin(amount, 9e18)));
}

struct units_text amount_with_suffix(struct units_text number, const char *suffix) {
    struct units_text out;
    snprintf(out.text, sizeof out.text, "%.24s%.7s", number.text, suffix);
    return out;
}

struct units_text amount_text(double amount, enum profile_unit unit) {
    struct units_text out = {"0"};
    if (amount == 0)
        return out;
    if (unit == UNIT_BYTES)
        return units_bytes(rounded(amount));
    if (unit == UNIT_NANOSECONDS && fabs(amount) < 99.95e9)
        return units_duration(rounded(amount));
    if (unit == UNIT_NANOSECONDS)
        return amount_with_suffix(units_count(rounded(amount / 1e9)), " s");
    if (fabs(amount) >= 99.95 || amount == floor(amount))
        return units_count(rounded(amount));
    snprintf(out.text, sizeof out.text, "%.3g", amount);
    return out;
}

struct units_text amount_rate_text(double per_second, enum profile_type type) {
    if ((!profile_type_info(type)->is_thread_time && type != PROFILE_AWAIT) || fabs(per_second) < 0.01e9)
        return amount_with_suffix(amount_text(per_second, profile_type_info(type)->unit), "/s");
    struct units_text out;
    snprintf(out.text, sizeof out.text, "%.2f %s", per_second / 1e9,
             type == PROFILE_CPU     ? "cores"
             : type == PROFILE_AWAIT ? "at once"
                                     : "threads");
    return out;
}

struct units_text amount_time_text(int64_t unix_ns) {
    struct units_text out = {"?"};
    time_t seconds = unix_ns / NS_PER_SECOND;
    struct tm local;
    if (localtime_r(&seconds, &local) != NULL)
        strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M:%S", &local);
    return out;
}
