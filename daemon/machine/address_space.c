#include "daemon/machine/address_space.h"

#include "base/macros.h"

/* Stretches that were once one share their older layers. */
struct layer {
    struct image *image;
    int64_t since_ns;
    const struct layer *below;
};

struct stretch {
    uint64_t start; /* the index's key */
    uint64_t end;
    const struct layer *top;
};

static struct image *image_in(const struct map *map, uint64_t key) {
    const uint64_t *known = map_find(map, key);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a map holds numbers. */
    return known != NULL ? (struct image *)(uintptr_t)*known : NULL;
}

static struct image *image_for(struct address_space *space, struct name_room *room,
                               const struct traced_mapping *mapping) {
    uint64_t file_start = mapping->start - mapping->file_offset;
    uint64_t key = image_key(mapping->path, file_start) ^ mapping->facts_id << 32 >> 1;
    struct image *image = image_in(&space->images, key);
    if (image == NULL && (image = image_new(room, mapping->path, file_start)) != NULL) {
        image->facts_id = mapping->facts_id;
        room->is_full |= !map_put(&space->images, key, (uintptr_t)image);
    }
    room->is_full |= name_room_take(room, 1) == NULL || /* counts the entry */
                     (mapping->id != MAP_NO_KEY && !map_put(&space->by_mapping, mapping->id, (uintptr_t)image));
    return image;
}

static struct stretch *add_stretch(struct address_space *space, struct name_room *room, struct stretch stretch) {
    struct stretch *added = name_room_take(room, sizeof *added);
    if (added == NULL)
        return NULL;
    *added = stretch;
    room->is_full = !address_index_insert(&space->stretches, added);
    return room->is_full ? NULL : added;
}

static void split_at(struct address_space *space, struct name_room *room, uint64_t address) {
    struct stretch *whole = address_index_floor(&space->stretches, address);
    if (whole != NULL && whole->start < address && address < whole->end &&
        add_stretch(space, room, (struct stretch){address, whole->end, whole->top}) != NULL)
        whole->end = address;
}

/* Returns whether it covers another image. */
static bool cover(struct stretch *stretch, struct name_room *room, struct image *image, int64_t time_ns) {
    if (stretch->top != NULL && stretch->top->image == image)
        return false;
    struct layer *layer = name_room_take(room, sizeof *layer);
    if (layer == NULL)
        return false;
    *layer = (struct layer){image, time_ns, stretch->top};
    stretch->top = layer;
    return layer->below != NULL;
}

bool address_space_map(struct address_space *space, struct name_room *room, const struct traced_mapping *mapping) {
    uint64_t end = mapping->end % 2 == 1 && mapping->end != UINT64_MAX ? mapping->end + 1 : mapping->end;
    if (end <= mapping->start || space->has_gaps)
        return false;
    struct image *image = image_for(space, room, mapping);
    split_at(space, room, mapping->start);
    split_at(space, room, end);
    bool covers = false;
    while (end > mapping->start && !room->is_full) {
        struct stretch *stretch = address_index_floor(&space->stretches, end - 1);
        if (stretch == NULL || stretch->end < end) {
            uint64_t start = MAX(mapping->start, stretch != NULL ? stretch->end : 0);
            if ((stretch = add_stretch(space, room, (struct stretch){start, end, NULL})) == NULL)
                break;
        }
        covers |= cover(stretch, room, image, mapping->time_ns);
        end = stretch->start;
    }
    space->has_gaps = room->is_full;
    space->gaps_since_ns = mapping->time_ns;
    return covers || space->has_gaps;
}

struct image *address_space_image_of(const struct address_space *space, uint64_t mapping_id) {
    return image_in(&space->by_mapping, mapping_id);
}

struct image *address_space_find(const struct address_space *space, uint64_t address, int64_t time_ns, bool *is_first) {
    const struct stretch *stretch = address_index_floor(&space->stretches, address);
    *is_first = !space->has_gaps || time_ns < space->gaps_since_ns;
    if (!*is_first || stretch == NULL || address >= stretch->end || stretch->top == NULL)
        return NULL;
    const struct layer *layer = stretch->top;
    while (layer->since_ns > time_ns && layer->below != NULL)
        layer = layer->below;
    *is_first = layer->below == NULL;
    return layer->image;
}

static void leave_in_room(void *stretch) {
    (void)stretch;
}

void address_space_close(struct address_space *space) {
    for (const struct map_entry *entry = NULL; (entry = map_next(&space->images, entry)) != NULL;)
        image_close(image_in(&space->images, entry->key));
    address_index_free(&space->stretches, leave_in_room);
    map_free(&space->images);
    map_free(&space->by_mapping);
}
