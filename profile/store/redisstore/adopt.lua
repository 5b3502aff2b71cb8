-- Takes over people with consent whom the released version stored. Their consent counts as
-- acknowledged, since nothing says where it came from, and the blocked ones are listed.
--
-- KEYS  for each: the person, and their group, which has been settled
--
-- Reply: {now, 1}
for k = 1, #KEYS, 2 do
  local group = group_at(KEYS[k + 1])
  if group.server and call('HEXISTS', group.key, 'indexed') == 0 then
    if group.acknowledged == 0 then
      set(group, 'acknowledged', next_time(group))
      set(group, 'confirmed_acknowledged', group.acknowledged)
    end
    if listed_flags(call('GET', KEYS[k]) or find_erased(KEYS[k], group.key)) == blocked then
      list(KEYS[k], group, blocked)
    end
  end
end
publish_announcements(KEYS[2])
return {now, 1}
