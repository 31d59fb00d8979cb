/* Prints what shm/model.c predicts for an Allreduce on hosts larger than the one at hand. */
#include "shm/model.h"

#include <stdio.h>

enum { MAX_RANKS = 256, RANKS_PER_L3 = 8, RANKS_PER_NODE = 32, RANKS_PER_SOCKET = 128 };

int main(void)
{
    static const size_t sizes[] = {8, 512, 32 * CORE_KIB, 2 * CORE_MIB};
    static struct core_place places[MAX_RANKS];

    for (int rank = 0; rank < MAX_RANKS; rank++) {
        places[rank].domains[CORE_DOMAIN_L3] = (int16_t)(rank / RANKS_PER_L3);
        places[rank].domains[CORE_DOMAIN_NUMA] = (int16_t)(rank / RANKS_PER_NODE);
        places[rank].domains[CORE_DOMAIN_SOCKET] = (int16_t)(rank / RANKS_PER_SOCKET);
    }
    puts("| ranks | tree up to | 8 B | 512 B | 32 KiB | 2 MiB |\n|---|---|---|---|---|---|");
    for (int size = 2; size <= MAX_RANKS; size *= 2) {
        struct shm_node nodes[SHM_MAX_RANKS];
        struct shm_tree tree;

        shm_tree_build(&(struct core_team){.size = size}, places, nodes, &tree);
        size_t tree_max_bytes = shm_model_tree_max_bytes(&tree, size);

        printf("| %d | %zu B |", size, tree_max_bytes);
        for (size_t i = 0; i < CORE_LENGTH(sizes); i++) {
            struct shm_cost cost = sizes[i] <= tree_max_bytes ? shm_cost_of_tree(&tree, sizes[i])
                                                              : shm_cost_of_slices(size, sizes[i]);

            printf(" %zu / %zu |", cost.waits, cost.lines);
        }
        putchar('\n');
    }
    return 0;
}
