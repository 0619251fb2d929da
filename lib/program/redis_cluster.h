/*
 * What differs on a Redis Cluster. Transactions span several of Spillway's keys, so all must be in
 * one slot. The prefix gets a hash tag as a command is sent, and no other code knows of it.
 */
#ifndef SW_PROGRAM_REDIS_CLUSTER_H
#define SW_PROGRAM_REDIS_CLUSTER_H

#include "lib/program/redis.h"

#define SW_REDIS_CLUSTER_PREFIX "spillway:{1}:"

/* The other two treat only a marked connection as a cluster's. */
void sw_redis_cluster_mark(redisContext *redis);

/* Buffers a command that hiredis has formatted. */
bool sw_redis_cluster_append(redisContext *redis, const char *command, size_t length);

/* Most errors mean that the slot has moved, so the connection counts as failed. */
void sw_redis_cluster_note_error(redisContext *redis, const char *text);

#endif
