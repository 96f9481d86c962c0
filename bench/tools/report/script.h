/* The page's one script: it sorts and filters tables, and opens the fold that a link points into.
 */
#ifndef WG_REPORT_SCRIPT_H
#define WG_REPORT_SCRIPT_H

extern const char wg_page_script[];

/* The page's security policy lets no other script run. A test prints the right value. */
#define WG_SCRIPT_HASH "sha256-bAfrQqMDnt53g7vTRkAvLnxqR1beA+reMvP8dSsO134="

#endif
