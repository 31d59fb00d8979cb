#include "shm/tree.h"

enum { WHOLE_HOST = CORE_DOMAIN_COUNT };

/* The subtrees so far, by their first ranks. */
struct forest {
    const struct core_team *team;
    const struct core_place *places;
    struct shm_tree *tree;
    int count;
    int16_t *firsts;
    int mine; /* the first rank of this rank's */
};

static int key_of(const struct forest *forest, int index, int domain)
{
    if (domain == WHOLE_HOST)
        return 0;
    return forest->places[core_team_member(forest->team, forest->firsts[index])].domains[domain];
}

/* How many subtrees from `index` on share its domain. */
static int count_sharing(const struct forest *forest, int index, int domain)
{
    int count = 0, key = key_of(forest, index, domain);

    for (int other = index; other < forest->count; other++)
        count += key_of(forest, other, domain) == key;
    return count;
}

static int most_sharing(const struct forest *forest, int domain)
{
    int most = 0;

    for (int index = 0; index < forest->count && forest->count - index > most; index++) {
        int count = count_sharing(forest, index, domain);

        most = count > most ? count : most;
    }
    return most;
}

/* The widest domain that one level can finish, or else the narrowest that is not finished. */
static int next_domain(const struct forest *forest)
{
    int narrowest = WHOLE_HOST;

    for (int domain = WHOLE_HOST; domain >= 0; domain--) {
        int most = most_sharing(forest, domain);

        if (most > 1 && most <= SHM_RADIX)
            return domain;
        if (most > 1)
            narrowest = domain;
    }
    return narrowest;
}

static void adopt(struct shm_tree *tree, int parent, int child)
{
    int16_t *link = &tree->nodes[parent].first_child;

    while (*link != 0)
        link = &tree->nodes[*link].next_sibling;
    *link = (int16_t)child;
    tree->nodes[child].parent = (int16_t)parent;
    tree->nodes[child].depth = (int16_t)tree->level_count;
}

/* Merges the subtree at `index` with an even share of the later ones of its domain. Returns how
 * many it merged. */
static int merge(struct forest *forest, int index, int domain, struct shm_level *out_mine)
{
    size_t sharing = (size_t)count_sharing(forest, index, domain);
    int wanted = (int)core_div_up(sharing, core_div_up(sharing, SHM_RADIX));
    int key = key_of(forest, index, domain), kept = index + 1;
    struct shm_level level = {.own = -1};

    for (int other = index; other < forest->count; other++) {
        if (level.count < wanted && key_of(forest, other, domain) == key) {
            if (forest->firsts[other] == forest->mine)
                level.own = level.count;
            if (level.count > 0)
                adopt(forest->tree, level.firsts[0], forest->firsts[other]);
            level.firsts[level.count++] = forest->firsts[other];
        } else {
            forest->firsts[kept++] = forest->firsts[other];
        }
    }
    forest->count = kept;
    if (level.own >= 0) {
        *out_mine = level;
        forest->mine = level.firsts[0];
    }
    return level.count;
}

void shm_tree_build(const struct core_team *team, const struct core_place *places,
                    struct shm_node *nodes, struct shm_tree *out_tree)
{
    int16_t firsts[SHM_MAX_RANKS];
    struct forest forest = {team, places, out_tree, team->size, firsts, team->rank};

    for (int rank = 0; rank < team->size; rank++) {
        firsts[rank] = (int16_t)rank;
        nodes[rank] = (struct shm_node){.depth = SHM_MAX_LEVELS};
    }
    out_tree->nodes = nodes;
    out_tree->most_reads = 0;
    for (out_tree->level_count = 0; forest.count > 1; out_tree->level_count++) {
        int domain = next_domain(&forest), widest = 0;

        for (int index = 0; index < forest.count; index++) {
            int count = merge(&forest, index, domain, &out_tree->levels[out_tree->level_count]);

            widest = count > widest ? count : widest;
        }
        out_tree->most_reads += widest - 1;
    }
}

int shm_tree_first(const struct shm_tree *tree, int depth, int rank)
{
    while (tree->nodes[rank].depth < depth)
        rank = tree->nodes[rank].parent;
    return rank;
}

bool shm_tree_hears(const struct shm_tree *tree, int depth, int reader, int writer)
{
    return shm_tree_first(tree, depth, reader) != writer &&
           shm_tree_first(tree, depth + 1, reader) == shm_tree_first(tree, depth + 1, writer);
}
